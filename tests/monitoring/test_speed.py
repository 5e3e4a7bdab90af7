"""The measurements of a run's speed, and what is decided from them."""

import asyncio
from dataclasses import replace

import pytest

from fastagents.collection.launching import LaunchGate
from fastagents.config import load, parse_flags
from fastagents.monitoring.bottleneck import Report
from fastagents.monitoring.meter import Meter, Totals
from fastagents.monitoring.speedometer import Speedometer, speed_remark
from fastagents.system.cpu_limit import CpuThrottle
from fastagents.system.usage import Usage
from fastagents.training.division import Division
from fastagents.training.growth import Growth
from fastagents_comms.errors import UserError


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_time_is_shared_between_players_collection_and_learning():
    clock = Clock()
    meter = Meter(clock)
    for phase, seconds in [("waiting", 50), ("collecting", 8), ("learning", 2), ("waiting", 50)]:
        meter.enter(phase)
        clock.now += seconds
    for collector, cpu_s in [(0, 1.0), (1, 1.5), (0, 5.0), (1, 3.5)]:
        meter.count(100, collector, cpu_s, collectors=2)
    assert meter.totals().steps == 400
    assert meter.totals().shares() == {"players": 0.5, "collection": 0.3, "learning": 0.2}


@pytest.mark.parametrize(("players_cpu_s", "of_others", "idle"), [(96, 0, 0), (48, 0, 8), (48, 5, 3)])
def test_cores_count_as_idle_only_while_players_are_free_to_run(players_cpu_s, of_others, idle):
    """On 16 cores, with a learner that takes one of them for 2 s of 8."""
    clock, cpu = Clock(), Clock()
    meter = Meter(clock, cpu)
    for phase, seconds, cpu_s in [("waiting", 3, 3), ("collecting", 6, 0), ("learning", 2, 2)]:
        meter.enter(phase)
        clock.now += seconds
        cpu.now += cpu_s
    now = Usage(2, 0, players_cpu_s, machine_idle_s=(16 - of_others) * 8 - players_cpu_s - 2, time_s=8)
    totals, (_, free) = meter.totals(), now.cores_since(Usage(time_s=0), 16)
    assert totals.idle_cores(free, now.cpu_s - totals.paused_cpu_s) == idle


REPORT = Report(1000, {}, 0.3, 16, 10, {}, {}, None, None, "cpu", 8, 2, editor=False, overlap=False)


@pytest.mark.parametrize(
    ("limit", "changes", "advice"),
    [
        ("players", {}, "raise --num-envs above 8"),
        ("players", {"idle_cores": 0.1}, "no core is idle"),
        ("players", {"idle_cores": 0.1, "others_share": 0.7}, "other programs took 70%"),
        ("players", {"editor": True}, "make a build"),
        ("collection", {}, "--collectors 4"),
        ("collection", {"collectors": 8}, "more agents in each player"),
        ("learning", {}, "use a GPU"),
        ("learning", {"device": "cuda"}, "--overlap"),
        ("cpu limit", {}, "--cpu-limit"),
    ],
)
def test_the_advice_follows_the_largest_share(limit, changes, advice):
    report = replace(REPORT, shares={"players": 0.1, "collection": 0.1, "learning": 0.1, limit: 0.7}, **changes)
    assert report.document()["limit"] == limit
    assert advice in report.lines()[-1]


def grow(rate_of, learning_s_per_step=0.0, spare_mb=lambda players: 1e6):
    growth, totals, players = Growth(), Totals(), 1
    while not growth.done:
        steps = rate_of(players)
        totals = Totals(totals.steps + steps, totals.collecting_s + 1, totals.learning_s + steps * learning_s_per_step)
        players += growth.players_to_add(totals, players, 100, spare_mb(players))
    return players


def test_auto_stops_one_trial_after_the_machine_is_full():
    assert grow(lambda players: 100 * min(players, 8)) == 16


def test_auto_stops_early_when_learning_is_the_limit():
    assert grow(lambda players: 100 * players, learning_s_per_step=0.1) == 2


def test_auto_leaves_memory_to_spare():
    assert grow(lambda players: 100 * players, spare_mb=lambda players: 1000 - 100 * players) == 9


def test_the_throttle_holds_the_average_to_its_cores():
    clock, used = Clock(), Clock()
    throttle = CpuThrottle(1.5, used, clock)
    for _ in range(1000):
        used.now += 0.0 if throttle.must_rest() else 0.4
        clock.now += 0.1
    assert used.now / clock.now == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize(("busy", "started"), [(100, 2), (10, 4)])
def test_more_players_load_at_once_only_on_an_idle_machine(busy, started):
    async def launch():
        looks = []
        gate = LaunchGate(2, lambda: looks.append(None) or busy)
        launches = [asyncio.ensure_future(gate.enter(worker)) for worker in range(4)]
        while len(looks) < 7:  # one as each player arrives, and one for each decision on a further player
            if all(launch.done() for launch in launches):
                break
            await asyncio.sleep(0.01)
        done = [launch for launch in launches if launch.done()]
        gate.leave(0), gate.leave(1)
        await asyncio.gather(*launches)
        return len(done)

    assert asyncio.run(launch()) == started


def test_speed_and_time_left():
    assert Speedometer(500, 10.0).read(2500, 12.0) == 1000
    assert speed_remark("Car", 1000, 3_725_000) == "Car runs at 1,000 steps/s, with 1:02:05 left."
    assert speed_remark("Car", 1000, 10**30) == "Car runs at 1,000 steps/s."


def test_auto_and_the_cpu_limit_come_from_flags_or_the_file(tmp_path):
    config = tmp_path / "c.yaml"
    config.write_text("default_settings: {}\nenv_settings: {num_envs: auto}\nfastagents: {cpu_limit: 4}\n")
    for arguments, auto, limit in [
        ([], True, "4"),
        (["--num-envs", "3", "--cpu-limit", "50%"], False, "50%"),
        (["--num-env=AUTO"], True, "4"),
    ]:
        own = load(parse_flags([str(config), "--env", "game", *arguments])).options.fastagents
        assert (own.auto_envs, own.cpu_limit) == (auto, limit)


@pytest.mark.parametrize("arguments", [["--cpu-limit", text] for text in ("0", "150%", "half")] + [["--num-envs=auto"]])
def test_senseless_limits_are_refused(arguments):
    with pytest.raises(UserError, match=r"Write 50%|need a build"):
        load(parse_flags(arguments))


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({}, 4),
        ({"players_cpu_s": 1}, 8),
        ({"players_cpu_s": 1, "players": 5}, 5),
        ({"players_cpu_s": 300}, 2),
        ({"collector_s": 10}, 2),
        ({"cores": 2}, 2),
    ],
)
def test_busy_collectors_are_advised_their_share_of_the_cores(changes, wanted):
    facts = {"cores": 16, "players": 16, "collector_s": 18, "players_cpu_s": 108} | changes
    division = Division(facts["cores"])

    def ask(part):
        totals = Totals(1, collecting_s=20 * part, collector_s=facts["collector_s"] * part)
        cpu_s = facts["players_cpu_s"] * part
        return division.collectors_wanted(totals, cpu_s, 2, facts["players"])

    assert [ask(0), ask(0.5), ask(1)] == [2, 2, wanted]
