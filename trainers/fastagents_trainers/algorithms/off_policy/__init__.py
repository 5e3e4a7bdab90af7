"""Off-policy algorithms share this replay buffer and the trainer that learns from it."""
