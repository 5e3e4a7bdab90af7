"""Decides which settings a study varies, and within which limits."""

from collections.abc import Iterator, Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from fastagents.commands.tune.editing import Keys
from fastagents.config import RunOptions, scalars
from fastagents.config.document import to_plain
from fastagents.config.hints import did_you_mean
from fastagents.config.node import Node
from fastagents.config.options import Choices, SearchRange, SearchSpace
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.auto.settings import USUAL_GAMMA
from fastagents_trainers.settings import TrainerSettings

Values = dict[str, Any]  # by the names of the search space
Places = dict[Keys, tuple[Any, Keys]]  # by a behavior's keys in the file: a setting's value there, and its keys within

DEFAULTS = ("default_settings",)
_FIXED = ("trainer_type", "max_steps", "summary_freq")  # trials could not be compared if these varied


def behaviors_of(options: RunOptions) -> dict[Keys, TrainerSettings]:
    """Returns the settings of every behavior, and the defaults, by their keys in the file."""
    listed: dict[Keys, TrainerSettings] = {("behaviors", name): one for name, one in options.behaviors.items()}
    return listed | ({DEFAULTS: options.default_settings} if options.default_settings else {})


def places_of(options: RunOptions) -> dict[str, Places]:
    """Returns every setting that can be varied, under each of its names."""
    places: dict[str, Places] = {}
    for behavior, settings in behaviors_of(options).items():
        for name, keys, value in _named_settings(settings):
            places.setdefault(name, {})[behavior] = value, keys
    return places


class Space:
    """A value is given to every behavior that has its setting."""

    def __init__(self, options: RunOptions) -> None:
        self.places = places_of(options)
        wanted = options.fastagents.search_space or _usual_space(list(behaviors_of(options).values()), self.places)
        for name in wanted:
            if name not in self.places:
                hint = did_you_mean(name, self.places)
                raise UserError(f"search_space names {name}, which is no setting that can be varied here.{hint}")
        self.own: Values = {name: _first_value(self.places[name]) for name in wanted}
        self.distributions = {name: _distribution(name, one, self.own[name]) for name, one in wanted.items()}

    def extremes(self) -> Iterator[Values]:
        """Yields each choice and each end of a range, so that a bad one is refused before any trial."""
        return ({name: value} for name, one in self.distributions.items() for value in _ends(one))

    def nearest_to_own(self) -> Values:
        """Returns what the sampler is told of the user's own config, whose values may lie outside the space."""
        nearest = {}
        for name, distribution in self.distributions.items():
            own, ends = self.own[name], _ends(distribution)
            if isinstance(distribution, CategoricalDistribution) or own is None:
                nearest[name] = own if own in ends else ends[0]
            else:
                nearest[name] = min(max(own, ends[0]), ends[1])
        return nearest

    def rounded(self, sampled: Values) -> Values:
        """Rounds each number from a range to about a fiftieth of its size or of the range, for a readable config."""
        values = dict(sampled)
        for name, one in self.distributions.items():
            if not isinstance(one, CategoricalDistribution):
                low, high = _ends(one)
                digits = 2 if high - low > abs(high) / 2 else 4
                values[name] = min(max(type(low)(float(f"{sampled[name]:.{digits}g}")), low), high)
        return values

    def describe(self) -> str:
        return "; ".join(
            f"{name} {(', ' if isinstance(one, CategoricalDistribution) else ' to ').join(map(str, _ends(one)))}"
            for name, one in self.distributions.items()
        )


def _first_value(places: Places) -> Any:
    return next(iter(places.values()))[0]


def _usual_space(behaviors: list[TrainerSettings], places: dict[str, Places]) -> SearchSpace:
    """Sizes lie around the user's own, since they depend on the game. Rates span what works for most games."""
    if len(kinds := dict.fromkeys(one.trainer_type for one in behaviors)) > 1:
        raise UserError(
            f"The config has the trainer types {' and '.join(kinds)}, which need different searches. List the "
            "settings to vary under fastagents.search_space."
        )
    settings = behaviors[0]
    hyper: Any = settings.hyperparameters
    sequence = max(memory.sequence_length if (memory := one.network_settings.memory) else 1 for one in behaviors)
    batch = SearchRange(max(hyper.batch_size // 4, sequence), 2 * max(hyper.batch_size, sequence))
    space: SearchSpace
    if settings.trainer_type == "auto":
        space = {"learning_rate": SearchRange(2e-4, 3e-3), "hidden_units": (64, 128, 256)}
    elif settings.trainer_type in ("ppo", "poca"):
        least = max(hyper.buffer_size // 4, batch.max)
        space = {
            "learning_rate": SearchRange(5e-5, 5e-3),
            "batch_size": batch,
            "buffer_size": SearchRange(least, 2 * max(hyper.buffer_size, least)),
            "num_epoch": SearchRange(3, 10),
            "beta": SearchRange(1e-4, 3e-2),
        }
    else:
        exploring = {"sac": "init_entcoef", "dqn": "exploration_initial_eps"}[settings.trainer_type]
        space = {
            "learning_rate": SearchRange(1e-4, 3e-3),
            "batch_size": batch,
            "steps_per_update": SearchRange(hyper.steps_per_update / 4, 2 * hyper.steps_per_update),
            "tau": SearchRange(2e-3, 3e-2),
            exploring: SearchRange(0.05, 1.0),
        }
    if "gamma" in places and (gamma := _first_value(places["gamma"])):  # looks from a third to twice as far ahead
        is_raised = settings.trainer_type == "auto" and gamma == USUAL_GAMMA  # auto doubles that distance itself
        furthest = 0.25 if is_raised else 0.5
        gammas = {round(max(1 - (1 - gamma) * factor, gamma / 2), 6) for factor in (3, 1, furthest)}
        space["gamma"] = tuple(sorted(gammas))
    return space


def _named_settings(settings: TrainerSettings) -> Iterator[tuple[str, Keys, Any]]:
    """Yields each setting's keys and value, under its dotted path and, for the common ones, its last key too."""
    for keys, value in _leaves(to_plain(settings)):
        if keys[0] in _FIXED or (value is None and keys[0] != "hyperparameters"):
            continue
        yield ".".join(keys), keys, value
        if keys == ("reward_signals", "extrinsic", "gamma"):
            if getattr(settings.hyperparameters, "gamma", 0.99) == 0.99:  # or else DQN's own replaces it
                yield "gamma", keys, value
        elif keys[0] in ("hyperparameters", "network_settings"):
            yield keys[-1], keys, value


def _leaves(section: Mapping[str, Any], keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in section.items():
        yield from _leaves(value, (*keys, key)) if isinstance(value, dict) else [((*keys, key), value)]


def _distribution(name: str, wanted: SearchRange | Choices, own: Any) -> BaseDistribution:
    kind = float if own is None else type(own)
    if isinstance(wanted, tuple):
        read = {bool: scalars.read_bool, int: scalars.read_int, float: scalars.read_float}.get(kind, scalars.read_str)
        nodes = (Node(value, "search_space", (name,), [], str(value)) for value in wanted)
        return CategoricalDistribution(list(dict.fromkeys(map(read, nodes))))
    if kind not in (int, float):
        raise UserError(f"In search_space, {name} is no number, so it has no range. List its choices, as in [a, b].")
    log = wanted.min > 0 and wanted.max >= 4 * wanted.min
    if kind is int:
        return IntDistribution(round(wanted.min), round(wanted.max), log=log and wanted.min >= 1)
    return FloatDistribution(wanted.min, wanted.max, log=log)


def _ends(distribution: Any) -> list[Any]:
    is_choice = isinstance(distribution, CategoricalDistribution)
    return list(distribution.choices) if is_choice else [distribution.low, distribution.high]
