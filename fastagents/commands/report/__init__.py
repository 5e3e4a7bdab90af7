"""`fastagents report` plots and compares runs of either trainer on one HTML page."""
