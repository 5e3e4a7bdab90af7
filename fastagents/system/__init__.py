"""The machine: its cores, its signals and its files."""
