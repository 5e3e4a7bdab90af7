"""Proximal policy optimisation, as ML-Agents defines it."""
