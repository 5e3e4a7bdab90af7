"""What a run shows of itself while it goes on: the console, its progress and its speed."""
