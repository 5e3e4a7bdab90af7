"""Implements double deep Q-learning, for discrete actions."""
