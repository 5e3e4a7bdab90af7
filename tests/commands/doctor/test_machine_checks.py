"""doctor without a game."""

import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from fastagents.commands.doctor import installation
from fastagents.commands.doctor.findings import Verdict, failure
from fastagents.commands.doctor.gpu import check_gpu
from fastagents.commands.doctor.trial import Outcome, try_module
from fastagents_trainers.devices.install import Card

CPU = {"device": "cpu", "reason": "this torch is built without CUDA", "advice": None, "cuda": None}
CARD = Card("NVIDIA GeForce RTX 4070", 581, 8.9)


@pytest.fixture
def versions(monkeypatch):
    """Changes to what seems to be installed."""
    changes, real = {}, installation._installed
    monkeypatch.setattr(installation, "_installed", lambda name: changes.get(name, real(name)))
    return changes


def test_a_sound_machine_passes_and_is_left_as_it_was(run, place):
    code, console = run("doctor")
    assert code == 0, console
    for topic in ("Python", "torch", "GPU", "Cores", "Memory", "Editor port", "Build port", "Results"):
        assert f"] {topic} " in console
    assert "Nothing failed" in console and console.isascii()
    assert [path.name for path in place.iterdir()] == ["temp"]


def test_the_real_torch_is_tried():
    outcome = try_module("torch")
    assert outcome.error is None
    assert check_gpu(outcome.facts, None).verdict is not Verdict.FAILED


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("print('chatter', end='')", None),
        ("raise OSError('Error loading\\nc10.dll')", "OSError: Error loading c10.dll"),
        ("import os; os.write(2, b'Illegal \\xff'); os._exit(9)", "it ended Python with code 9: Illegal \ufffd"),
    ],
)
def test_a_library_may_fail_in_any_way(tmp_path, monkeypatch, code, error):
    (tmp_path / "native.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    assert try_module("native").error == error


def test_a_broken_torch_gets_its_fix_and_the_game_is_still_checked(run, outcomes):
    outcomes["torch"] = Outcome("OSError: Error loading c10.dll")
    code, console = run("doctor", scene="roller")
    assert code == 1
    assert "Visual C++" in console and "-m pip install --force-reinstall torch" in console
    assert "[skip] GPU" in console and "Roller" in console and "1 check failed" in console


def test_checks_that_need_a_broken_library_are_skipped(run, outcomes):
    outcomes["psutil"] = outcomes["grpc"] = Outcome("ImportError: no")
    code, console = run("doctor", scene="roller")
    assert code == 1
    assert "[skip] Cores" in console and "First fix: grpcio, psutil." in console


def test_mlagents_beside_it_and_what_it_downgrades_are_named(run, versions, monkeypatch):
    versions.update(mlagents="1.1.0", protobuf="3.20.3", pillow="10.0.0", fastagents="1")
    monkeypatch.setattr("importlib.metadata.requires", lambda _: ["pillow>=10", "protobuf>=4.25"])
    code, console = run("doctor")
    assert code == 1
    assert "[warn] mlagents" in console and "3.20.3 is older than 4.25" in console and "[ ok ] pillow" in console


def test_repairing_torch_keeps_its_cuda(versions):
    versions["torch"] = "2.9.0+cu126"
    assert "/whl/cu126" in installation.check_library("torch", Outcome("broken"), numpy_works=True).fix


@pytest.mark.parametrize("library", ["yaml", "mlagents_envs"])
@pytest.mark.parametrize("call", ["main(['doctor'])", "learn(['--demo'])"])
def test_a_library_that_the_commands_themselves_need_is_reported(library, call):
    code = f"import sys; sys.modules['{library}'] = None; from fastagents.cli import *; sys.exit({call})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("[ERROR] A library is missing") and library in done.stderr


def test_a_missing_library_is_to_be_installed(versions):
    versions["onnx"] = None
    assert installation.check_library("onnx", Outcome("no module"), numpy_works=True).fix.endswith("pip install onnx")


@pytest.mark.parametrize(
    ("version", "bits", "verdict"),
    [((3, 13), 64, Verdict.OK), ((3, 14), 64, Verdict.WARNING), ((3, 10), 32, Verdict.FAILED)],
)
def test_python(version, bits, verdict):
    assert installation.check_python(version, bits).verdict is verdict


@pytest.mark.parametrize(
    ("torch", "card", "driver", "verdict", "words"),
    [
        (CPU, None, None, Verdict.OK, "runs on the CPU"),
        (CPU, None, "nvidia-smi", Verdict.WARNING, "update its driver"),
        (CPU, CARD, "nvidia-smi", Verdict.WARNING, "whl/cu130"),
        (CPU | {"cuda": "13.0"}, CARD._replace(driver=560), "nvidia-smi", Verdict.WARNING, "whl/cu126"),
        (CPU | {"advice": "Use --torch-device cpu."}, None, None, Verdict.WARNING, "--torch-device"),
        ({"device": "cuda", "name": "RTX", "memory": 2**33, "cuda": "13.0"}, CARD, "", Verdict.OK, "8 GB, driver 581"),
        ({"device": "mps"}, None, None, Verdict.OK, "Apple"),
    ],
)
def test_the_gpu_is_never_a_failure(monkeypatch, torch, card, driver, verdict, words):
    monkeypatch.setattr("shutil.which", lambda _: driver)
    finding = check_gpu(torch, card)
    assert finding.verdict is verdict and words in str(finding)


def test_a_small_machine_is_warned(run, monkeypatch):
    monkeypatch.setattr("fastagents.system.plan.usable_cores", lambda: 1)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**28, total=2**32))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20))
    code, console = run("doctor")
    assert code == 0
    assert all(f"[warn] {topic}" in console for topic in ("Cores", "Memory", "Results"))


def test_a_taken_port_fails_only_where_it_is_needed(run, port):
    with socket.create_server(("127.0.0.1", port + 2)):
        code, console = run("doctor")
        assert code == 0 and "[warn] Editor port" in console
        code, console = run("doctor", "--editor")
        assert code == 1 and "First fix: Editor port." in console
    with socket.create_server(("127.0.0.1", port)):
        code, console = run("doctor")
        assert code == 1 and "change --base-port" in console


def test_a_results_folder_that_cannot_be_made_fails(run, place):
    (place / "taken").write_text("a file")
    code, console = run("doctor", "--results-dir", "taken/results")
    assert code == 1 and "[FAIL] Results" in console and "--results-dir" in console


def test_text_from_outside_cannot_steer_the_terminal():
    assert str(failure("Game", "a\x1b[2J\nb", "c")).splitlines() == [
        "[FAIL] Game          a\\x1b[2J",
        "                     b",
        "                     Fix: c",
    ]


@pytest.mark.parametrize(
    "flags",
    [["--env", "a", "--editor"], ["--env-args", "-x"], ["--watch", "nan"], ["--base-port", "70000"], ["--env", ""]],
)
def test_bad_flags_are_refused(run, flags):
    code, console = run("doctor", *flags)
    assert code == 2 and flags[0] in console.splitlines()[-1]


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from fastagents.cli import main\n"
        "assert not any(main([name, '--help']) for name in ('doctor', 'init', 'schema'))\n"
        "sys.exit(' '.join({'numpy', 'torch', 'grpc', 'psutil'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
