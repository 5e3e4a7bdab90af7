"""Finds the settings of a behavior that Unity reports."""

import logging
from dataclasses import replace

from fastagents.config.hints import did_you_mean, listing
from fastagents.config.obstacles import find_obstacles
from fastagents.config.options import RunOptions
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.registry import default_settings, switched
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger("fastagents")


def settings_for(options: RunOptions, behavior_name: str) -> TrainerSettings:
    """Returns the settings of a behavior, whose name is Unity's without `?team=N`."""
    if behavior_name in options.behaviors:
        settings = options.behaviors[behavior_name]
    elif options.default_settings is not None:
        settings = options.default_settings
        for keys, problem in find_obstacles(settings, options.fastagents):
            raise UserError(f"The behavior {behavior_name} uses default_settings.{'.'.join(keys)}: {problem}")
    elif options.config_path is None:
        logger.warning("No config file was given, so the behavior %s uses the default settings.", behavior_name)
        settings = default_settings("auto") if options.auto else default_settings()
    else:
        raise UserError(
            f"Unity has a behavior named {behavior_name}, but {options.config_path} lists "
            f"{listing(options.behaviors) or 'none'}.{did_you_mean(behavior_name, options.behaviors)} "
            f"Make a name under 'behaviors:' match it, letter case included, or add default_settings."
        )
    return with_flags(settings, options)


def with_flags(settings: TrainerSettings, options: RunOptions) -> TrainerSettings:
    """Applies the flags that change every behavior."""
    if options.auto:
        settings = switched(settings, "auto")
    if options.deterministic:
        settings = replace(settings, network_settings=replace(settings.network_settings, deterministic=True))
    return settings
