"""`python -m bot.cli`, which is `quoth`."""

from bot.cli.main import main

main(prog_name="quoth")
