"""What `--ray` and `fastagents cluster` say before any cluster is involved."""

import socket
import subprocess
import sys

import pytest

from fastagents import cli
from fastagents.config.cluster import Address, parse_address, refusal
from fastagents_comms.errors import UserError
from harness import Bench, behavior, free_ports

PICK = {"behaviors": {"Pick": behavior()}}
HEAD = Address("127.0.0.1", 6379)


@pytest.fixture
def as_if_installed(monkeypatch):
    for module in ("config.obstacles", "commands.cluster"):
        monkeypatch.setattr(f"fastagents.{module}.require_ray", lambda: None)


@pytest.fixture
def command(monkeypatch, caplog):
    """Runs `fastagents cluster`, which must fail, and returns what it logged."""

    def run(*arguments):
        monkeypatch.setattr("fastagents.monitoring.console.configure", lambda **_: None)
        caplog.clear()
        assert cli.main(["cluster", *map(str, arguments)]) == 1
        return caplog.text

    return run


def test_without_ray_the_install_command_is_given_and_nothing_is_written(tmp_path, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "ray", None)
    run = Bench(tmp_path).learn(PICK, "--ray", HEAD, scene="Pick", code=1)
    assert 'pip install ".[ray]"' in run.logged("ERROR")[0]
    assert not run.folder.exists()
    assert 'pip install ".[ray]"' in command("local")


def test_neither_the_learner_nor_a_host_imports_ray_or_torch():
    modules = "fastagents.training.run, fastagents.commands.cluster, fastagents.cluster.host"
    code = f"import sys, {modules}; print(*{{'ray', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.usefixtures("as_if_installed")
@pytest.mark.parametrize(
    ("flags", "scene", "message"),
    [
        ([], None, "the editor cannot run on a cluster"),
        (["--acting", "learner"], "Pick", "every step would cross the network"),
        (["--bind", "127.0.0.1"], "Pick", "--bind has no use"),
        (["--cpu-limit", "50%"], "Pick", "limit each node with its --players"),
    ],
)
def test_what_cannot_work_on_a_cluster_is_refused(tmp_path, flags, scene, message):
    assert message in Bench(tmp_path).learn(PICK, "--ray", HEAD, *flags, scene=scene, code=1).logged("ERROR")[0]


@pytest.mark.usefixtures("as_if_installed")
def test_an_address_where_nothing_answers_is_named_and_the_run_id_stays_free(tmp_path):
    bench, address = Bench(tmp_path), f"127.0.0.1:{free_ports()}"
    for _ in range(2):
        (error,) = bench.learn(PICK, "--ray", address, scene="Pick", code=1).logged("ERROR")
        assert error.startswith(f"No cluster answers at {address}")


@pytest.mark.usefixtures("as_if_installed")
def test_a_head_needs_a_free_port_and_a_real_address(command):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "is taken" in command("local", "--port", server.getsockname()[1])
    assert "'my-pc' is not an IP address of this machine" in command("head", "--ip", "my-pc")


@pytest.mark.parametrize(
    ("text", "shown"), [("pc", "pc:6379"), (" 127.0.0.1:7000", "127.0.0.1:7000"), ("[::1]", "[::1]:6379")]
)
def test_addresses(text, shown):
    assert str(parse_address(text)) == shown


@pytest.mark.parametrize("text", ["", "auto", "local", "ray://pc:10001", "pc:", "pc:0", "pc:70000", "a b"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(UserError, match="Write HOST:PORT"):
        parse_address(text)


def test_rays_own_check_of_versions_is_put_in_plain_words():
    utilities = pytest.importorskip("ray._private.utils", reason='needs Ray: pip install ".[ray]"')
    with pytest.raises(RuntimeError) as mismatch:
        utilities.check_version_info({"ray_version": "2.1.0", "python_version": "3.7.1"}, "node")
    assert "runs Ray 2.1.0 on Python 3.7.1, and this machine Ray" in str(refusal(HEAD, mismatch.value))
