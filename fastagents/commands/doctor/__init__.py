"""`fastagents doctor` and `fastagents init`: what this machine and a game can do."""
