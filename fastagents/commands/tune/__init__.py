"""`fastagents tune` searches for the hyperparameters with which a game is learnt best."""
