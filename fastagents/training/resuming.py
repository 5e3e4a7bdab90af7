"""What `--resume` settles before any player starts: the lessons, and whether anything is left to train."""

import logging
from dataclasses import replace

from fastagents.config import RunOptions, settings_for
from fastagents.config.lookup import with_flags
from fastagents.monitoring.progress import BehaviorProgress, Progress
from fastagents.results.exporting import policy_spec_of, write_models
from fastagents.results.folder import RunFolder
from fastagents.results.names import model_path
from fastagents.results.recovery import FoundCheckpoint, behavior_folders, last_checkpoint
from fastagents.results.status import Status
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.registry import ALGORITHMS, default_settings

logger = logging.getLogger(__name__)


def prepare_resume(options: RunOptions, folder: RunFolder, status: Status) -> Progress | None:
    """Returns None if there is more to do. A run that has finished is exported again."""
    found, all_readable = [], True
    for behavior in behavior_folders(folder.path):
        try:
            if last := last_checkpoint(behavior, status):
                found.append(last)
        except UserError:  # it is reported if the game still has this behavior
            all_readable = False
    if not found:
        return None
    newest = max((one.checkpoint.extras for one in found), key=lambda extras: extras.get("saved_at", 0))
    status.take_lessons(newest.get("lessons", {}))

    no_newcomer = options.behaviors.keys() <= set(newest.get("configured", ()))
    finished = all_readable and no_newcomer and all(_is_finished(one, options) for one in found)
    if options.checkpoint_settings.inference or not finished:
        return None
    behaviors = []
    for one in found:
        one.announce_fallback()
        name, step = policy_spec_of(one).behavior, one.checkpoint.step
        logger.info("%s has finished: it is at step %d. Raise max_steps to train it further.", name, step)
        write_models(one, model_path(one.path.parent), model_path(one.path.parent, best=True))
        model = str(model_path(one.path.parent).absolute())
        behaviors.append(BehaviorProgress(name, step, settings_for(options, name).max_steps, model=model))
    return Progress("finished", behaviors=tuple(behaviors))


def _is_finished(found: FoundCheckpoint, options: RunOptions) -> bool:
    """Not if it takes the game to export the checkpoint, or to say how its network differs from the config's."""
    if "blueprint" not in found.checkpoint.extras:
        return False
    policy_spec = policy_spec_of(found)
    unlisted = options.default_settings or (None if options.config_path else default_settings())
    settings = options.behaviors.get(policy_spec.behavior, unlisted)
    if settings is None or found.checkpoint.step <= settings.max_steps:
        return False
    settings = with_flags(settings, options)
    adapt = ALGORITHMS[settings.trainer_type].adapt
    candidates = [adapt(settings, policy_spec.spec, groups)[0] for groups in (False, True)] if adapt else [settings]
    return any(
        one.trainer_type == policy_spec.trainer_type
        and replace(one.network_settings, deterministic=policy_spec.network.deterministic) == policy_spec.network
        for one in candidates
    )
