"""`fastagents report`: runs of either trainer, plotted and compared on one HTML page."""
