"""Follows the user's edits of the config and the game, between two Plays of the editor and between two starts."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from fastagents.collection.assignment import game_settings
from fastagents.collection.messages import GameChanged, SetParameters
from fastagents.collection.pool import CollectorPool
from fastagents.config import CommandLine, RunOptions, load, settings_for
from fastagents.config.differences import differences, with_value
from fastagents.results.compatibility import game_changes
from fastagents.results.folder import CONFIGURATION, RunFolder
from fastagents.training.behavior import Behavior
from fastagents.training.carrying_on import how_to_carry_on
from fastagents.training.curriculum import Curricula
from fastagents.training.registry import BehaviorRegistry
from fastagents_comms.errors import UserError
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

_FIXED_SECTIONS = ("env_settings", "checkpoint_settings", "torch_settings", "debug", "fastagents")


class EditorLoop:
    """Reads the config again at each Play, and applies what can change in a run."""

    def __init__(
        self, behaviors: BehaviorRegistry[Any], curricula: Curricula, pool: CollectorPool, folder: RunFolder
    ) -> None:
        self._behaviors = behaviors
        self._curricula = curricula
        self._pool = pool
        self._folder = folder
        self._warnings: tuple[str, ...] = ()  # those that the user has seen
        if (options := behaviors.options).uses_editor and options.command:
            with suppress(UserError):
                self._warnings = load(options.command).warnings

    def play_pressed(self) -> None:
        old = self._behaviors.options
        if old.command is None or old.config_path is None:
            return
        try:
            loaded = load(old.command)
            if loaded.obstacles:
                raise UserError("\n".join(loaded.obstacles))
            wanted = {behavior.name: settings_for(loaded.options, behavior.name) for behavior in self._behaviors}
        except UserError as error:
            logger.warning("%s\nThe run goes on with the config as it was.", error)
            return
        for warning in loaded.warnings:
            if warning not in self._warnings:
                logger.warning("%s", warning)
        self._warnings = loaded.warnings
        applied, waiting = self._apply(old, loaded.options, wanted)
        if applied:
            logger.info("%s has changed, and the run goes on with these edits:%s", old.config_path, _lines(applied))
        if waiting:
            logger.warning(
                "These edits of %s cannot be used in a run that has started, so it goes on without them:%s\nTo use "
                "them, press Ctrl+C and start again with --resume, or for another network with --initialize-from.",
                old.config_path,
                _lines(waiting),
            )
        if applied and self._behaviors and not old.checkpoint_settings.inference:
            self._folder.write_configuration(self._behaviors.options_in_force())

    def game_changed(self, event: GameChanged) -> None:
        options = self._behaviors.options
        changes = game_changes(event.before.spec, event.now.spec) or [
            "a buffer's size or an image's compression changed"
        ]
        advice = "" if options.checkpoint_settings.inference else f" Or press Ctrl+C and {how_to_carry_on(options)}"
        logger.warning(
            "%s cannot go on in this run, so Play was stopped: since the last Play, %s. Undo that and press Play.%s",
            *(event.now.behavior, "; ".join(changes), advice),
        )

    def _apply(
        self, old: RunOptions, new: RunOptions, wanted: Mapping[str, TrainerSettings]
    ) -> tuple[list[str], list[str]]:
        """Returns the differences that now hold, and those that do not. `wanted` is for the behaviors that play."""
        before, now = ({name: s for name, s in side.behaviors.items() if name not in wanted} for side in (old, new))
        applied = [one.describe() for one in differences(before, now)] + _game_differences(old, new)
        if not (wanted or new.behaviors):
            applied += [
                one.describe("default_settings") for one in differences(old.default_settings, new.default_settings)
            ]
        waiting = [
            one.describe(key) for key in _FIXED_SECTIONS for one in differences(getattr(old, key), getattr(new, key))
        ]
        in_force = {
            one.name: _edit(one, settings_for(old, one.name), wanted[one.name], applied, waiting)
            for one in self._behaviors
        }
        self._behaviors.reconfigure(
            replace(
                old,
                default_settings=new.default_settings,
                behaviors=new.behaviors | in_force,
                engine_settings=new.engine_settings,
                environment_parameters=new.environment_parameters,
            )
        )
        self._pool.engine_settings = game_settings(new).engine_settings
        if old.environment_parameters != new.environment_parameters:
            values = self._curricula.values()
            self._curricula.set_parameters(new.environment_parameters or {})
            self._pool.send([SetParameters(self._curricula.frames())])
            for behavior in self._behaviors if values != self._curricula.values() else ():
                behavior.parameters_changed()
        return applied, waiting


def _edit(
    behavior: Behavior, asked: TrainerSettings, wanted: TrainerSettings, applied: list[str], waiting: list[str]
) -> TrainerSettings:
    """Applies what it can of `wanted`, adds to the two lists, and returns `asked` with the same changes.

    `asked` is not what the behavior trains with if trainer_type auto has chosen another algorithm.
    """
    settings = behavior.settings
    is_same_algorithm = asked.trainer_type == wanted.trainer_type == settings.trainer_type
    for one in list(differences(asked, wanted)):
        if one.keys in behavior.live_settings and (is_same_algorithm or one.keys[0] != "hyperparameters"):
            asked, settings = (with_value(each, one.keys, one.now) for each in (asked, settings))
            applied.append(one.describe(behavior.name))
        else:
            waiting.append(one.describe(behavior.name))
    behavior.reconfigure(settings)
    return asked


def saved_options(folder: RunFolder) -> RunOptions | None:
    """Returns the options that the run was last trained with, if its folder still tells."""
    try:
        return load(CommandLine(str(folder.path / CONFIGURATION))).options
    except UserError as error:
        logger.debug("The config cannot be compared with the run's last: %s", error)
        return None


def list_edits(saved: RunOptions, now: RunOptions, newcomers: Iterable[Behavior], *, is_first: bool) -> None:
    """Says how a resumed run's config differs for these behaviors and, the first time, for the game."""
    edits = [
        one.describe(behavior.name)
        for behavior in newcomers
        if behavior.name in saved.behaviors
        for one in differences(saved.behaviors[behavior.name], behavior.settings)
        if one.keys != ("init_path",)  # a resumed run does not use it
    ]
    if edits := edits + (_game_differences(saved, now) if is_first else []):
        logger.info("The config has changed since the run was last trained:%s", _lines(edits))


def _game_differences(old: RunOptions, new: RunOptions) -> list[str]:
    before, now = (
        {"environment_parameters": side.environment_parameters or {}, "engine_settings": side.engine_settings}
        for side in (old, new)
    )
    return [one.describe() for one in differences(before, now)]


def _lines(edits: Iterable[str]) -> str:
    return "".join(f"\n  {edit}" for edit in edits)
