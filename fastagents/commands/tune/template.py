"""Writes the user's config with other values. Every trial trains from such a text, so the result is what was tested."""

import tempfile
from dataclasses import replace
from pathlib import Path

from fastagents.commands.tune.editing import Keys, has_key, with_value
from fastagents.commands.tune.space import DEFAULTS, Space, Values, behaviors_of, places_of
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
        if is_flat(parse_file(command.config_path, [])):
            raise UserError(
                f"{command.config_path} has the old flat format, into which values cannot be written. Save what "
                "`fastagents check` prints for it as a new config, and tune that."
            )
        for values in space.extremes():
            try:
                self.options(values)
            except UserError as error:
                raise UserError(f"search_space allows {show(values)}, which cannot be trained: {error}") from None

    @property
    def hyperparameters(self) -> list[str]:
        """Returns the names of the varied settings that lie under `hyperparameters`."""
        space = self._space
        return [name for name in space.own if any(k[0] == "hyperparameters" for _, k in space.places[name].values())]

    def text(self, values: Values) -> str:
        text = self._text
        for name, value in values.items():
            places = self._space.places[name]
            if all(own == value for own, _ in places.values()):
                continue
            for behavior, (_, keys) in places.items():
                if has_key(text, (*behavior, *keys)) or not (DEFAULTS in places and self._inherits(behavior)):
                    text = with_value(self._typed(text, behavior, keys), (*behavior, *keys), value)
        return text.replace("\n", self._newline)

    def options(self, values: Values) -> RunOptions:
        """Reads the text as `fastagents-learn` would, with the flags that the user typed."""
        with tempfile.TemporaryDirectory(prefix="fastagents-") as folder:
            path = Path(folder, "trial.yaml")
            path.write_bytes(self.text(values).encode())
            try:
                options = load(replace(self._command, config_path=str(path))).options
            except UserError as error:
                raise UserError(str(error).replace(str(path), path.name)) from None
        written = places_of(options)
        for name in self._space.own:
            wanted = [values.get(name, own) for own, _ in self._space.places[name].values()]
            if [value for value, _ in written.get(name, {}).values()] != wanted:
                raise UserError(f"{name} follows another setting or a flag. Give it a value of its own in the config.")
        return replace(options, config_path=self._command.config_path)

    def _inherits(self, behavior: Keys) -> bool:
        return behavior != DEFAULTS and self._behaviors[behavior].trainer_type == self._behaviors[DEFAULTS].trainer_type

    def _typed(self, text: str, behavior: Keys, keys: Keys) -> str:
        """Adds the `trainer_type`, without which the loader takes no hyperparameters."""
        is_known = has_key(text, (*behavior, "trainer_type")) or (behavior != DEFAULTS and DEFAULTS in self._behaviors)
        if is_known or keys[0] != "hyperparameters":
            return text
        return with_value(text, (*behavior, "trainer_type"), self._behaviors[behavior].trainer_type)


def show(values: Values) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())
