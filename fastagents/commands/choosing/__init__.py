"""The commands that measure finished models: `evaluate` and `tournament`."""
