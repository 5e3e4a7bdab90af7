"""Implements proximal policy optimisation, as ML-Agents defines it."""
