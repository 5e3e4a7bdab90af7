"""Training from Python. `fastagents` exports what is public."""
