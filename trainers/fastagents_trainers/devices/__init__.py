"""Chooses a device, and holds what only a GPU needs: captured steps, uploads and a lock between threads."""
