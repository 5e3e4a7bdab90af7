import json
from types import SimpleNamespace

import pytest

from fastagents.cli import main
from fastagents.demo.account import read_account
from harness import PATIENCE_S, free_ports, player_environment


@pytest.fixture
def game(tmp_path, monkeypatch):
    """Returns the flags that name a scene of the built-in player, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", player_environment()["PYTHONPATH"])

    def flags(scene, *player):
        own = ["--seed", 1, "--timeout-wait", PATIENCE_S, "--base-port", free_ports(2), "--demo", "--env-args"]
        name = scene if ":" in scene else f"scenes:{scene}"
        return list(map(str, [*own, "--scene", name, "--account", tmp_path / "account.jsonl", *player]))

    return flags


@pytest.fixture
def play(game, tmp_path, capsys):
    """Runs a command in this process, and checks its exit code and that the player could use every reply."""

    def run(*arguments, scene, player=(), code=0):
        got = main([*map(str, arguments), *game(scene, *player)])
        out, err = capsys.readouterr()
        assert got == code, out + err
        assert "Traceback" not in out + err
        account = tmp_path / "account.jsonl"
        assert not (account.exists() and read_account(account, "refusal"))
        document = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(out=out, err=err, document=document, account=lambda kind: read_account(account, kind))

    return run
