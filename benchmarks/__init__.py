"""Races against mlagents-learn, and measurements of single parts."""
