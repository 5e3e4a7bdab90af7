"""Runs players on a Ray cluster, with no torch. Only `driver`, `host_pool`, `link`, `capacity` and `node` use Ray.

learner (`transport`) -pipe- driver (`driver`, a `link` per node) -Ray- host (`host`) -pipes- collectors
"""
