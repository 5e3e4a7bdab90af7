from hypothesis import settings

import fastagents  # noqa: F401  (it switches telemetry off, before any test imports onnxruntime)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
