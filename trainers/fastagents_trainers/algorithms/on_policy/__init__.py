"""On-policy algorithms share this rollout buffer, its advantages and the clipped objective."""
