import pytest

from fastagents.config import load, parse_flags
from fastagents_comms.errors import UserError


@pytest.fixture
def config(tmp_path, monkeypatch):
    """Loads a config, given as text, bytes or None for no file, from a scratch working directory."""
    monkeypatch.chdir(tmp_path)

    def run(content, *flags):
        if content is None:
            return load(parse_flags(flags))
        (tmp_path / "game.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(parse_flags(["game.yaml", *flags]))

    return run


@pytest.fixture
def refusal(config):
    """The message with which a config is refused."""

    def run(content, *flags):
        with pytest.raises(UserError) as caught:
            config(content, *flags)
        return str(caught.value)

    return run
