"""Says why a run does not learn. `evidence.py` watches the steps, and `rules.py` lists what is concluded from them."""
