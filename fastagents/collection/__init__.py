"""Collectors: the processes that answer players, and the transport between them and the learner. No torch."""
