"""Where a run's time goes, and how much of the machine it takes. No torch."""
