"""Which policies played an episode."""

from fastagents.collection.lineups import LineupTracker
from fastagents.collection.messages import Side
from fastagents_trainers.data.assembly import Assembler
from made_records import make_records

OLD, NEW = (frozenset({Side("Duel?team=1", number, learns=False)}) for number in (1, 2))


def test_each_episode_goes_to_the_lineups_under_which_its_steps_were_decided():
    assembler, tracker = Assembler(), LineupTracker()

    def deliver(agents, done, *lineups):
        return tracker.add(assembler.add(make_records(len(agents), agent_id=agents, done=done)), lineups)

    assert deliver([0, 1, 0, 1], [0, 0, 0, 0], (0, OLD)) == []
    assert deliver([1], [0], (0, OLD), (1, NEW)) == []
    assert deliver([0, 0, 1, 1, 0], [1, 0, 0, 1, 1], (0, NEW)) == [{OLD: 1}, {OLD: 0.75, NEW: 0.25}, {NEW: 1}]
    assert deliver([0, 0, 0], [0, 0, 1], (0, NEW), (1, OLD)) == [{NEW: 0.5, OLD: 0.5}]
