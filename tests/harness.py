"""Runs `fastagents-learn` against the built-in player, and reads what it printed and wrote.

    run = Bench(tmp_path).learn({"behaviors": {"Pick": behavior(max_steps=2000)}}, "--num-envs", 2, scene="Pick")
    assert run.mean_return("Pick") > 0.8

`learn` works in this process, which saves importing torch again. `start` runs the command in a process of its own.
"""

import contextlib
import io
import json
import logging
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from unittest import mock

import psutil
import pytest
import yaml

from fastagents import cli
from fastagents.demo.account import episode_returns, read_account
from fastagents_comms.errors import UserError
from fastagents_comms.ports import free_loopback_addresses
from programs import OWN_TERMINAL, press_ctrl_c

TESTS = Path(__file__).resolve().parent
PATIENCE_S = 300  # only a hang takes this long
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals, process groups or scripts")

_COMMAND = [sys.executable, "-c", "import sys; from fastagents.cli import learn; sys.exit(learn())"]
_SUMMARY = re.compile(
    r"^\[INFO\] (?P<behavior>.+)\. Step: (?P<step>\d+)\. Time Elapsed: \d+\.\d{3} s\. "
    r"(?:No episode was completed since last summary|Mean Reward: (?P<reward>-?\d+\.\d{3})\. "
    r"(?:Std of Reward: \d+\.\d{3}|Mean Group Reward: (?P<group_reward>-?\d+\.\d{3})))\. "
    r"(?P<mode>Training|Not Training)\.(?: ELO: (?P<elo>-?\d+\.\d{3})\.)?$",
    re.MULTILINE,
)


def merged(base, changes):
    """`base` with `changes` laid over it, map by map."""
    both = {key for key in changes if isinstance(changes[key], dict) and isinstance(base.get(key), dict)}
    return base | changes | {key: merged(base[key], changes[key]) for key in both}


def behavior(**changes):
    """The settings of a small PPO trainer, which learns a quiz scene in about 2,000 steps."""
    settings = {
        "trainer_type": "ppo",
        "hyperparameters": {
            "batch_size": 64,
            "buffer_size": 256,
            "learning_rate": 3e-3,
            "learning_rate_schedule": "constant",
        },
        "network_settings": {"hidden_units": 32, "num_layers": 1},
        "max_steps": 2000,
        "summary_freq": 500,
    }
    return merged(settings, changes)


def free_ports(count=1):
    """The first of `count` free ports in a row, below the range that outgoing connections draw from."""
    while True:
        first = random.SystemRandom().randrange(10000, 30000)
        with contextlib.suppress(UserError):
            for port in range(first, first + count):
                free_loopback_addresses(port)
            return first


def player_environment():
    """This process's variables, with the scenes of the tests importable."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))}


def wait_until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return value


def is_alive(process):
    """For a psutil.Process. One that has ended but that nobody has waited for is not alive."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def files_under(folder):
    """The content of every file, by its path relative to `folder`. Leaves out the last start's lock and progress."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in ("run.lock", "progress.json"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@dataclass(frozen=True)
class SummaryLine:
    behavior: str
    step: int
    reward: float | None
    group_reward: float | None
    training: bool
    elo: float | None


@dataclass
class Run:
    """What a run left behind."""

    folder: Path  # results/<run id>
    account_file: Path
    base_port: int
    console: str = ""
    code: int | None = None

    def logged(self, level):
        """The messages of one level, such as "WARNING", each with its further lines."""
        messages = re.split(r"^(?=\[[A-Z]+\] )", self.console, flags=re.MULTILINE)
        return [text.removeprefix(f"[{level}] ").rstrip("\n") for text in messages if text.startswith(f"[{level}] ")]

    def summaries(self, name=None):
        """The `Step: ...` lines that have the form of mlagents-learn's."""
        lines = []
        for found in _SUMMARY.finditer(self.console):
            reward, group, elo = (found[key] and float(found[key]) for key in ("reward", "group_reward", "elo"))
            training = found["mode"] == "Training"
            lines.append(SummaryLine(found["behavior"], int(found["step"]), reward, group, training, elo))
        return [line for line in lines if name in (None, line.behavior)]

    def account(self, event=None):
        """What the players noted: handshake, engine, parameter, episodes, reset, fault, refusal, unanswered, end."""
        return read_account(self.account_file, event)

    def returns(self, name=None, field="returns"):
        return episode_returns(self.account_file, name, field)

    def mean_return(self, name=None, field="returns", last=0.15):
        """By the players' own account, over the `last` share of the episodes."""
        returns = self.returns(name, field)
        return fmean(returns[-max(1, int(last * len(returns))) :])

    def status(self):
        return json.loads((self.folder / "run_logs" / "training_status.json").read_bytes())

    def checkpoint(self, name, file="checkpoint.pt"):
        import torch

        return torch.load(self.folder / name / file, weights_only=True)

    def step(self, name):
        """The step of the behavior's checkpoint."""
        return int(self.checkpoint(name)["global_step"]["_GlobalSteps__global_step"])

    def board(self, name):
        """TensorBoard's own reader, loaded with the behavior's events."""
        from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

        return EventAccumulator(str(self.folder / name), {"scalars": 0, "histograms": 0}).Reload()

    def scalars(self, name):
        """{tag: {step: value}}"""
        board = self.board(name)
        return {tag: {event.step: event.value for event in board.Scalars(tag)} for tag in board.Tags()["scalars"]}


class Running:
    """The command in a process of its own."""

    def __init__(self, run, process, log):
        self.process = process
        self._run = run
        self._log = log

    @property
    def run(self):
        """The run as it stands."""
        self._run.code = self.process.poll()
        self._run.console = self._log.read_text(encoding="utf-8", errors="replace")
        return self._run

    def wait_for(self, text, count=1):
        """Until the console has shown `text` that often."""

        def shown():
            run = self.run
            assert run.code is None or run.console.count(text) >= count, f"It ended without {text!r}:\n{run.console}"
            return run.console.count(text) >= count

        wait_until(shown, repr(text))

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def interrupt(self):
        """Ctrl+C, which a terminal sends to every process of the foreground group."""
        press_ctrl_c(self.process.pid)

    def finish(self):
        self.process.wait(PATIENCE_S)
        return self.run


class Bench:
    """A folder for configs, accounts and `results/`. Runs on one bench can resume or initialize from each other.

    `config` is a document, the path of a file, or None for no file. `flags` come after the bench's own, and so beat
    them. `scene` is a class of scenes.py or any `--scene` with a colon; with None there is no `--demo`, so the run
    takes `--env` or waits for the editor. `player` holds further arguments for the player.
    """

    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        self._starts = 0

    def learn(self, config, *flags, scene, player=(), run_id="run", code=0):
        """Fails unless the exit code is `code` and, if that is 0, the players could use every reply."""
        import torch

        run, arguments = self._prepare(config, flags, scene, player, run_id)
        console, threads = io.StringIO(), torch.get_num_threads()
        hung = threading.Event()
        alarm = threading.Timer(PATIENCE_S, lambda: (hung.set(), signal.raise_signal(signal.SIGINT)))
        with contextlib.ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, player_environment()))
            stack.enter_context(contextlib.redirect_stdout(console))
            for name in ("fastagents", "fastagents_comms", "fastagents_trainers"):
                logger = logging.getLogger(name)
                stack.enter_context(mock.patch.object(logger, "handlers", []))
                stack.callback(logger.setLevel, logger.level)
            stack.callback(torch.set_num_threads, threads)
            stack.callback(alarm.cancel)
            alarm.start()
            run.code = cli.learn(arguments)
        run.console = console.getvalue()
        assert not hung.is_set(), f"The run did not end by itself:\n{run.console}"
        assert run.code == code, run.console
        assert code or not run.account("refusal") + run.account("unanswered")
        return run

    @contextlib.contextmanager
    def start(self, config, *flags, scene, player=(), run_id="run"):
        """Yields a `Running`. Whatever is left of it afterwards is killed."""
        run, arguments = self._prepare(config, flags, scene, player, run_id)
        log = self.folder / f"console-{self._starts}.txt"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*_COMMAND, *arguments],
                cwd=self.folder,
                env=player_environment() | {"PYTHONIOENCODING": "utf-8"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                **OWN_TERMINAL,
            )
        running = Running(run, process, log)
        try:
            yield running
        finally:
            if process.poll() is None:
                for child in running.descendants():
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()
                process.kill()
            process.wait()

    def _prepare(self, config, flags, scene, player, run_id):
        self._starts += 1
        flags = list(map(str, flags))
        players = int(flags[flags.index("--num-envs") + 1]) if "--num-envs" in flags else 1
        run = Run(self.results / run_id, self.folder / f"account-{self._starts}.jsonl", free_ports(players))
        if isinstance(config, dict):
            document, config = config, self.folder / f"config-{self._starts}.yaml"
            config.write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
        arguments = [] if config is None else [config]
        arguments += ["--results-dir", self.results, "--run-id", run_id, "--base-port", run.base_port]
        arguments += ["--seed", 1, "--torch-threads", 1, "--torch-device", "cpu", "--timeout-wait", PATIENCE_S, *flags]
        if scene is not None:
            arguments += [] if "--env" in flags else ["--demo"]
            arguments += ["--env-args", "--scene", scene if ":" in scene else f"scenes:{scene}"]
            arguments += ["--account", run.account_file, *player]
        return run, list(map(str, arguments))
