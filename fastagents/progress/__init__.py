"""How a run is doing, for people at a terminal and for other programs. Imports no torch."""
