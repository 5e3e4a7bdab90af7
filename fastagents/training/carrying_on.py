"""Words the command that starts a new run from this one, for when the game has changed too much to go on."""

import itertools
import re

from fastagents.config import RunOptions
from fastagents.config.flags import flag_keys
from fastagents.results.names import run_path
from fastagents.system.shell import command_line

_REPLACED = {"run_id", "initialize_from", "resume", "load_model", "force", "changes"}


def how_to_carry_on(options: RunOptions) -> str:
    """Returns the end of a sentence that tells the user how to keep the bot."""
    start, command = options.checkpoint_settings, options.command
    stem = re.sub(r"-[0-9]+$", "", start.run_id)
    last = int(start.run_id[len(stem) + 1 :] or 1)
    names = (f"{stem}-{number}" for number in itertools.count(last + 1))
    run_id = next(name for name in names if not run_path(start.results_dir, name).exists())
    listed = [*options.behaviors.values(), options.default_settings]
    first = "take init_path out of the config and " if any(one and one.init_path for one in listed) else ""
    if command is None or command.sections or not all(typed.flag.startswith("--") for typed in command.typed):
        return f"{first}train with run_id={run_id!r} and initialize_from={start.run_id!r}, and without resume."
    switches = {f"--{name}" for name, (_, value) in flag_keys().items() if value}
    words, rest = ["fastagents-learn", *filter(None, [command.config_path])], []
    for typed in (typed for typed in command.typed if typed.keys[-1] not in _REPLACED):
        if isinstance(typed.value, list):
            rest = [typed.flag, *typed.value]
        elif typed.value is True or typed.flag in switches:
            words.append(typed.flag)
        else:
            words += _flag(typed.flag, str(typed.value))
    words += [*_flag("--run-id", run_id), *_flag("--initialize-from", start.run_id), *rest]
    return f"{first}start a new run from this one:\n    {command_line(words)}"


def _flag(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]
