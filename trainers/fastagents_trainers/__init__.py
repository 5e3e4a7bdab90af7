"""Networks, algorithms, reward signals, their settings and export. No sockets, and no torch until a module asks."""
