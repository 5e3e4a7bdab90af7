"""`trainer_type: auto`: a replay learner for every action space, which needs no hyperparameters."""
