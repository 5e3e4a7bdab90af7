"""The learner's side of a run: behaviors, pacing, curricula and self-play."""
