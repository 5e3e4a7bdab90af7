"""Every algorithm builds on these: the trainer's interface, cloning, schedules and checkpoint state."""
