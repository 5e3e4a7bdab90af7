from contextlib import ExitStack

import pytest

from fastagents.envs import DEMO
from harness import PATIENCE_S, free_ports, player_environment


@pytest.fixture
def start(monkeypatch):
    """Makes an environment of this class on a scene of the tests, and closes it afterwards."""
    monkeypatch.setenv("PYTHONPATH", player_environment()["PYTHONPATH"])
    with ExitStack() as opened:

        def make(kind, scene, *arguments, **options):
            if scene in ("Counter", "Huge"):
                scene = f"envs.counting_scenes:{scene}"
            arguments = ["--scene", f"scenes:{scene}" if scene[0].isupper() else scene, *arguments]
            defaults = {"base_port": free_ports(options.get("num_envs", 1)), "timeout_wait": PATIENCE_S}
            env = kind(DEMO, additional_args=arguments, **defaults | options)
            opened.callback(env.close)
            return env

        yield make
