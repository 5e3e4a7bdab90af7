"""Implements soft actor-critic, with a state-value network as in ML-Agents."""
