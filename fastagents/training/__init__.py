"""A run of `fastagents-learn`. `run.py` builds its parts, and `loop.py` or `inference.py` drives them."""
