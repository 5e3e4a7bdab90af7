"""Decides which model plays which behavior. A file does not say what it was trained for, except by its name."""

from collections.abc import Collection, Sequence

from fastagents.evaluation.models import Entrant, Model
from fastagents.evaluation.sources import read_file
from fastagents.results.names import file_name, model_path
from fastagents_comms.agents import Brain
from fastagents_comms.errors import UserError


def own_model(entrant: Entrant, brain: Brain, brains: Collection[Brain]) -> Model | None:
    """Returns the entrant's model with this behavior's name, or else one that fits and is named for no other."""
    for model in entrant.models:
        if model.is_named_for(brain):
            if model.misfit(brain):
                raise refusal(model, [brain])
            return model
    free = (model for model in entrant.models if not any(map(model.is_named_for, brains)))
    return next((model for model in free if not model.misfit(brain)), None)


def cast(entrant: Entrant, brain: Brain, brains: Collection[Brain], everyone: Sequence[Entrant]) -> Model:
    """A behavior for which the entrant has no model is played by its run's latest, or by the first entrant with one."""
    if model := own_model(entrant, brain, brains):
        return model
    beside = entrant.run and model_path(entrant.run / file_name(brain.behavior))
    others = [Entrant((read_file(beside),)), *everyone] if beside and beside.is_file() else everyone
    for other in others:
        if model := own_model(other, brain, brains):
            return model
    if any(own_model(entrant, other, brains) for other in brains):
        raise UserError(f"The game also has the behavior {brain.behavior}, which no model fits. Name its model too.")
    raise refusal(entrant.models[0], [brain])


def refusal(model: Model, brains: Collection[Brain]) -> UserError:
    reasons = dict.fromkeys(f"the behavior {brain.behavior}: {model.misfit(brain)}" for brain in brains)
    return UserError(
        f"{model.label} does not fit {', nor '.join(reasons)}. Use the version of the game that it was trained "
        "on, or another model."
    )
