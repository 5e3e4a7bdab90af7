"""Implements multi-agent posthumous credit assignment (arXiv 2111.05992): PPO's actor, with a critic of the group."""
