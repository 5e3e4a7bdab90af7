"""What a node must have in common with the learner's machine."""

import hashlib
import sys
from pathlib import Path

import fastagents
import fastagents_comms
import fastagents_trainers


def identity() -> dict[str, str]:
    """Returns plain text, which any release can read. The source is hashed, as copies of one version can differ."""
    digest = hashlib.sha256()
    for package in (fastagents, fastagents_comms, fastagents_trainers):
        for path in sorted(Path(package.__path__[0]).rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return {"fastagents": f"{fastagents.__version__} (source {digest.hexdigest()[:8]})", "platform": sys.platform}
