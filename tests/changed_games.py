"""Made-up games, and ways in which they change, for the tests of carrying a bot over."""

from dataclasses import dataclass

import torch
from hypothesis import strategies as st

from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from network_cases import random_obs


def game(sensors, continuous=0, branches=(2,)):
    """A sensor whose name holds "Goal" is one."""
    specs = [
        ObservationSpec(shape, (DimensionProperty.NONE,) * len(shape), ObservationType(int("Goal" in name)), name)
        for name, shape in sensors.items()
    ]
    return BehaviorSpec(specs, ActionSpec(continuous, tuple(branches)))


@dataclass
class Change:
    before: BehaviorSpec
    now: BehaviorSpec
    hints: str
    kept: dict  # by the old sensor's position: its new position, and where its values are in that sensor

    def observations(self, rows):
        """Returns what the game shows now, and what the old game would show of the same moments."""
        now = random_obs(self.now, rows)
        for sensor in now:
            if sensor.dim() == 3:  # an entity must count as one in both games
                sensor += (sensor != 0) * sensor.sign()
        old = [
            now[at].index_select(2 if now[at].dim() == 3 else 1, torch.tensor(values))
            for at, values in (self.kept[source] for source in range(len(self.kept)))
        ]
        return now, old


_KINDS = {"Vector": lambda n: (n,), "Goal": lambda n: (n,), "Grid": lambda n: (n, 5, 6), "Foes": lambda n: (3, n)}


def _sensor(label, kind, frames, size):
    return (f"StackingSensor_size{frames}_" if frames > 1 else "") + label, _KINDS[kind](frames * size)


@st.composite
def growths(draw, continuous=True):
    """Draws a game, and the same game with more values, frames, sensors and actions, its sensors shuffled."""
    small, old, new, hints = st.integers(0, 2), [], [], []
    for at, kind in enumerate(draw(st.lists(st.sampled_from(list(_KINDS)), min_size=1, max_size=3))):
        label, size, frames = f"{kind}{at}", draw(st.integers(2, 3)), draw(st.integers(1, 2))
        grown, more_frames = size + draw(small), frames + draw(st.integers(0, 1))
        places = list(range(size))
        if grown > size and draw(st.booleans()):
            places = sorted(draw(st.permutations(range(grown)))[:size])
            hints.append(f"{label}: " + " ".join(f"+{place}" for place in range(grown) if place not in places))
        values = [frame * grown + place for frame in range(more_frames - frames, more_frames) for place in places]
        old.append(_sensor(label, kind, frames, size))
        new.append((at, values, _sensor(label, kind, more_frames, grown)))
    newcomers = [kind for kind in _KINDS if kind != "Foes" or not any("Foes" in name for name, _ in old)]
    for kind in draw(st.lists(st.sampled_from(newcomers), max_size=2, unique=True)):
        new.append((None, None, _sensor(f"New{kind}", kind, 1, 2)))
    new = draw(st.permutations(new))
    size = draw(small) * continuous
    branches = draw(st.lists(st.integers(2, 3), min_size=0 if size else 1, max_size=2))
    if draw(st.booleans()):
        more_branches = [choices + draw(st.sampled_from([0, 2])) for choices in branches]
    else:
        more_branches = branches + draw(st.lists(st.integers(2, 3), max_size=1))
    return Change(
        game(dict(old), size, branches),
        game(dict(sensor for _, _, sensor in new), size + draw(small) * continuous, more_branches),
        "; ".join(hints),
        {source: (at, values) for at, (source, values, _) in enumerate(new) if source is not None},
    )
