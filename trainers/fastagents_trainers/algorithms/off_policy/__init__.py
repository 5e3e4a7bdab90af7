"""The replay buffer, and what the algorithms that learn from it have in common."""
