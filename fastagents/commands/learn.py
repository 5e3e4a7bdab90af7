"""`fastagents-learn` and `fastagents check`, which read the same command line."""

import json
import logging
import sys
from collections.abc import Sequence

import yaml

from fastagents.config import load, parse_flags, to_document
from fastagents.monitoring import console
from fastagents_comms.errors import UserError

logger = logging.getLogger("fastagents")


def learn(argv: Sequence[str]) -> int:
    command = parse_flags(argv, description="Train the agents of a Unity build, or of the editor in play mode.")
    loaded = load(command)
    console.configure(debug=loaded.options.debug)
    for warning in loaded.warnings:
        logger.warning("%s", warning)
    if loaded.obstacles:
        raise UserError("\n".join(loaded.obstacles))

    from fastagents.training.run import train

    train(loaded.options)
    return 0


def check(argv: Sequence[str]) -> int:
    description = "Check a config and print every option as a run would use it."
    command = parse_flags(argv, "fastagents check", description, switches={"--json": "print JSON instead of YAML"})
    try:
        loaded = load(command)
    except UserError as error:
        print(f"[ERROR] {error}", file=sys.stderr)
        return 1
    for warning in loaded.warnings + loaded.obstacles:
        print(f"[WARNING] {warning}", file=sys.stderr)
    document = to_document(loaded.options)
    if "--json" in command.switches:
        print(json.dumps(document, indent=2))
    else:
        print(yaml.safe_dump(document, sort_keys=False), end="")
    return 0
