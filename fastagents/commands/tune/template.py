"""Writes the user's config with other values. Every trial trains from such a text, so the result is what was tested."""

import io
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from fastagents.commands.tune.space import Space, Values, behaviors_of
from fastagents.config import CommandLine, RunOptions, load
from fastagents.config.flat_format import is_flat
from fastagents.config.parsing import parse_file
from fastagents.config.text import read_text
from fastagents_comms.errors import UserError


class Template:
    def __init__(self, command: CommandLine, options: RunOptions, space: Space) -> None:
        """Raises if the file cannot be edited, or if the search space holds a value that a run would refuse."""
        assert command.config_path is not None
        self._command = command
        self._behaviors = behaviors_of(options)
        self._space = space
        self._text = read_text(command.config_path)
        self._newline = "\r\n" if b"\r" in Path(command.config_path).read_bytes() else "\n"
        try:
            is_usable = not is_flat(parse_file(command.config_path, [])) and self.options({}) == options
        except YAMLError:
            is_usable = False
        if not is_usable:
            raise UserError(
                f"Values cannot be written into {command.config_path}, as happens with the old flat format or a key "
                "that appears twice. Mend that, or tune a copy of what `fastagents check` prints for it."
            )
        for values in space.extremes():
            try:
                self.options(values)
            except UserError as error:
                raise UserError(f"search_space allows {show(values)}, which cannot be trained: {error}") from None

    def text(self, values: Values) -> str:
        yaml, written = YAML(), io.StringIO()
        yaml.preserve_quotes, yaml.width = True, 2**16
        document = yaml.load(self._text)
        indent = next((len(line) - len(line.lstrip()) for line in self._content() if line[0] == " "), 2)
        offset = indent if self._indents_lists() else 0
        yaml.indent(mapping=indent, sequence=offset + 2, offset=offset)
        for name, value in values.items():
            if any(own != value for own in self._space.places[name].values()):
                for keys in self._space.places[name]:
                    _section(document, keys[:-1])[keys[-1]] = value
        for keys, settings in self._behaviors.items():
            behavior = _section(document, keys)
            if behavior.get("hyperparameters") and "trainer_type" not in behavior:
                inherits = keys[0] == "behaviors" and ("default_settings",) in self._behaviors
                behavior.update({} if inherits else {"trainer_type": settings.trainer_type})
        yaml.dump(document, written)
        return written.getvalue().replace("\n", self._newline)

    def options(self, values: Values) -> RunOptions:
        """Reads the text as `fastagents-learn` would, with the flags that the user typed."""
        with tempfile.TemporaryDirectory(prefix="fastagents-") as folder:
            path = Path(folder, "trial.yaml")
            path.write_bytes(self.text(values).encode())
            try:
                loaded = load(replace(self._command, config_path=str(path)))
            except UserError as error:
                raise UserError(str(error).replace(str(path), path.name)) from None
        return replace(loaded.options, config_path=self._command.config_path)

    def _content(self) -> list[str]:
        return [line for line in self._text.splitlines() if line.strip()[:1] not in ("", "#")]

    def _indents_lists(self) -> bool:
        """Says whether the dash of the first list stands further in than its key."""
        for key, item in pairwise(self._content()):
            if item.lstrip().startswith("- "):
                return item.index("-") > len(key) - len(key.lstrip())
        return False


def show(values: Values) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _section(document: Any, keys: tuple[str, ...]) -> Any:
    """Returns the section under these keys, and adds it if it is missing or empty. A name may look like a number."""
    for name in keys:
        key = next((key for key in document if str(key) == name), name)
        if document.get(key) is None:
            document[key] = {}
        document = document[key]
    return document
