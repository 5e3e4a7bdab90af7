"""Each algorithm has a folder here, beside the bases that they share and the registry that lists them."""
