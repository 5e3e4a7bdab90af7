"""A fast drop-in replacement for Unity ML-Agents' mlagents-learn."""

__version__ = "0.1.0"
