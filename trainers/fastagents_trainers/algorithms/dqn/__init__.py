"""Double deep Q-learning, for discrete actions."""
