"""What only a GPU needs: captured steps, uploads, turns between threads, and the timing that chooses a device."""
