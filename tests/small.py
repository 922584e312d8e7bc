SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

HANDBOOK = """# Harbour Rowing Club

## History

The Harbour Rowing Club was founded in 1921 by a crew of ferry workers. It moved to its present boathouse in 1958.
The boathouse was rebuilt in brick after a storm.

## Fees

Membership costs 85 pounds a year for adults. Students pay 40 pounds. Fees are due on 1 March.

## The annual regatta

The regatta is held on the second Saturday of June. It starts at Mill Bridge and is 2,000 metres long.
Its winners receive the Heron Cup.

## Booking a boat

To book a boat, run this command:

```sh
boats reserve --crew 4 --date 2027-05-01
```

## Safety

Members must not row alone after sunset. Life jackets are kept in the red locker beside the slipway.
"""
