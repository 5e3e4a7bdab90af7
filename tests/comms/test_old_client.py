"""Unity's client is Grpc.Core 1.10. grpcio 1.10.0, which has wheels for Python 3.6, wraps the same C library."""

import os
import shlex
import time
from pathlib import Path

import psutil
import pytest

from fastagents_comms import schema
from fastagents_comms.ports import free_loopback_addresses
from harness import Bench, behavior, free_ports, posix_only, wait_until

OLD_PYTHON = os.environ.get("OLD_GRPC_PYTHON")
PAUSE_S = 120
KEY, AGENTS, FLOATS = "Old?team=0", 40, 30000


def write_requests(folder):
    observation = {"shape": [FLOATS], "float_data": {"data": bytes(4 * FLOATS)}}
    agents = [{"id": number, "observations": [observation]} for number in range(AGENTS)]
    step = {"step": {"behaviors": [{"key": KEY, "value": {"agents": agents}}]}}
    outputs = {
        "hello": {"introduction": {"communication_version": "1.5.0", "package_version": "3.0.0"}},
        "ready": None,
        "first": step | {"introduction": {"brains": [{"name": KEY, "actions": {"continuous": 2}}]}},
        "step": step,
    }
    for name, output in outputs.items():
        (folder / name).write_bytes(schema.UnityMessage(header={"status": 200}, output=output).SerializeToString())


@posix_only
@pytest.mark.skipif(not OLD_PYTHON, reason="OLD_GRPC_PYTHON names no Python with an old grpcio; takes four minutes")
def test_handshake_large_messages_and_long_pauses_on_each_loopback_family(tmp_path):
    write_requests(tmp_path)
    first_port = free_ports(2)
    hosts = [address.rpartition(":")[0] for address in free_loopback_addresses(first_port)]
    logs = [tmp_path / f"log-{first_port + number}" for number in range(len(hosts))]
    for number, host in enumerate(hosts):
        (tmp_path / f"host-{first_port + number}").write_text(host)
    build = tmp_path / "old.x86_64"
    build.write_text(
        f'#!/bin/sh\nexec {shlex.join([OLD_PYTHON, str(Path(__file__).with_name("old_client.py"))])} "$@"\n'
    )
    build.chmod(0o755)
    flags = ["--env", build, "--num-envs", len(hosts), "--collectors", len(hosts), "--base-port", first_port]
    config = {"behaviors": {"Old": behavior(hyperparameters={"buffer_size": 1000})}}

    def all_logged(word):
        return lambda: all(log.exists() and word in log.read_text() for log in logs)

    with Bench(tmp_path).start(config, *flags, "--env-args", tmp_path, PAUSE_S, scene=None) as running:
        wait_until(all_logged("held"), "the clients' own pause to end")
        learner = psutil.Process(running.process.pid)
        learner.suspend()  # the collectors now hold the calls, as during a long update
        (tmp_path / "go").touch()
        time.sleep(PAUSE_S + 5)
        learner.resume()
        wait_until(all_logged("finished"), "the held calls to be answered")
        running.interrupt()
        assert running.finish().code == 0

    for log in logs:
        calls = [line.split() for line in log.read_text().splitlines() if " " in line]
        answers = [schema.UnityMessage.FromString(bytes.fromhex(call[2])).input for call in calls]
        assert answers[0].welcome.communication_version == "1.5.0"
        assert [len(answer.step.behaviors[0].value.actions) for answer in answers[2:]] == [AGENTS] * 6
        assert min(int(call[1]) for call in calls[2:]) > 4 * 2**20
        assert max(float(call[3]) for call in calls) >= PAUSE_S
