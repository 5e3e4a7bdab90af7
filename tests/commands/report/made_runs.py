"""Results folders with known contents, written through TensorBoard's own record writer."""

import json
import re

import yaml
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

REWARD, SPEED = "Environment/Cumulative Reward", "Speed/Steps per Second"
START = 1_700_000_000
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- $script &amp; \u2028 \u65e5"
BOTTLENECK = {
    "shares": {"players": 0.6, "collection": 0.1, "learning": 0.3},
    "advice": "The players are the limit.",
    "players": 4,
    "collectors": 1,
    "device": "cuda",
    "cpu_share": 0.5,
    "cores": 8,
    "gpu_percent": 31.0,
    "gpu_memory_mb": 1200.0,
    "peak_memory_mb": {"trainer": 700.0},
}


def write_events(folder, rows, opened=0):
    """`rows` are (step, seconds after START, {tag: value})."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.tfevents.{START + opened}.pc.1.0"
    with path.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=START + opened, file_version="brain.Event:2").SerializeToString())
        for step, seconds, values in rows:
            for tag, value in values.items():
                summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
                writer.write(Event(wall_time=START + seconds, step=step, summary=summary).SerializeToString())
    return path


def steady(count=10, every_s=2, extra=None):
    """Summary i is at step 1000 i, with a reward of i."""
    return [(1000 * i, every_s * i, {REWARD: i, **(extra or {})}) for i in range(1, count + 1)]


def write_log(run, name, document):
    (run / "run_logs").mkdir(parents=True, exist_ok=True)
    (run / "run_logs" / name).write_text(json.dumps(document))


def write_config(run, document):
    (run / "configuration.yaml").write_text(yaml.safe_dump(document, sort_keys=False))


def our_run(run, behavior="Ball"):
    """500 steps a second by the clock, whatever its own tag says."""
    write_events(run / behavior, steady(extra={SPEED: 12345, "Losses/Policy Loss": 0.5}))
    write_log(run, "timers.json", {"metadata": {"fastagents_version": "0.1.0", "end_time_seconds": str(START + 20)}})
    write_log(run, "bottleneck.json", BOTTLENECK)
    return run


def peer_run(run, behavior="Ball"):
    """100 steps a second."""
    write_events(run / behavior, steady(every_s=10, extra={"Losses/Policy Loss": 0.25}))
    stepping = {"total": 60, "children": {"SubprocessEnvManager._take_step": {"total": 10}, "workers": {"total": 900}}}
    loop = {"children": {"env_step": stepping, "trainer_advance": {"total": 40}}}
    children = {"TrainerController.start_learning": {"children": {"TrainerController.advance": loop}}}
    write_log(run, "timers.json", {"metadata": {"end_time_seconds": str(START + 100)}, "children": children})
    return run


def content_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])
