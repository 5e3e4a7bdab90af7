"""Trains policies: networks, algorithms, reward signals and export. Importing the package does not load torch."""
