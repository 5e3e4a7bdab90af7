"""Each command's flags and printing, and the Python API."""
