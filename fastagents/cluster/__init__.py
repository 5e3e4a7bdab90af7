"""Players on the nodes of a Ray cluster. No torch; only `driver`, `link`, `rooms` and `node` import Ray.

learner (`transport`) -pipe- driver (`driver`, a `link` per node) -Ray- host (`host`) -pipes- collectors
"""
