"""Everything that the front ends share: history, triggers, commands, permissions and limits."""
