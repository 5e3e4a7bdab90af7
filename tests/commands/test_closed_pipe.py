"""Commands whose reader has gone, as after `| head`."""

import os
import subprocess
import sys

import pytest

from harness import PATIENCE_S

LOGS = """
import logging, sys
from fastagents import cli
from fastagents.monitoring import console

def command(_):
    console.configure(debug=False)
    logging.getLogger("fastagents").info("a line")
    return 7

sys.exit(cli._exit_code(command, []))
"""


@pytest.mark.parametrize(("arguments", "code"), [(["-m", "fastagents", "schema"], 0), (["-c", LOGS], 7)])
def test_a_command_finishes_in_silence(arguments, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([sys.executable, *arguments], stdout=pipe, stderr=subprocess.PIPE, timeout=PATIENCE_S)
    assert (done.returncode, done.stderr) == (code, b"")
