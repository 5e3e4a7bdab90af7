"""Carries a checkpoint's weights over to a game whose sensors or actions have changed, or to wider networks."""
