"""Results folders with known contents, written through TensorBoard's own record writer."""

import json
import re

import yaml
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.compat.proto.tensor_pb2 import TensorProto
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


def write_events(folder, rows, opened=0, seed=None, startup_s=0):
    """`rows` are (step, seconds after START, {tag: value}). With a seed, the start is recorded as fastagents does."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.tfevents.{START + opened}.pc.1.0"
    with path.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=START + opened, file_version="brain.Event:2").SerializeToString())
        if seed is not None:
            text = TensorProto(string_val=[json.dumps({"seed": seed, "elapsed_s": startup_s}).encode()])
            summary = Summary(value=[Summary.Value(tag="Start/text_summary", tensor=text)])
            writer.write(Event(wall_time=START + opened, summary=summary).SerializeToString())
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
    """It takes 500 steps a second by the clock, and logs 510."""
    write_events(run / behavior, steady(extra={SPEED: 510, "Losses/Policy Loss": 0.5}))
    write_log(run, "timers.json", {"metadata": {"fastagents_version": "0.1.0", "end_time_seconds": str(START + 20)}})
    write_log(run, "bottleneck.json", BOTTLENECK)
    return run


def peer_run(run, behavior="Ball"):
    """It takes 100 steps a second."""
    write_events(run / behavior, steady(every_s=10, extra={"Losses/Policy Loss": 0.25}))
    stepping = {"total": 60, "children": {"SubprocessEnvManager._take_step": {"total": 10}, "workers": {"total": 900}}}
    loop = {"children": {"env_step": stepping, "trainer_advance": {"total": 40}}}
    children = {"TrainerController.start_learning": {"children": {"TrainerController.advance": loop}}}
    write_log(run, "timers.json", {"metadata": {"end_time_seconds": str(START + 100)}, "children": children})
    return run


def seeded_run(run, seed, rewards, every_s=2, **settings):
    """Its config says -1, as when the seed is drawn. Summary i is at step 1000 i."""
    rows = [(1000 * i, every_s * i, {REWARD: reward}) for i, reward in enumerate(rewards, 1)]
    write_events(run / "Ball", rows, seed=seed, startup_s=3)
    config = {"behaviors": {"Ball": {"lr": 0.1} | settings}, "env_settings": {"seed": -1}}
    write_config(run, config | {"checkpoint_settings": {"run_id": run.name}})
    return run


def blocks(content, title):
    (section,) = (section for section in content["sections"] if section["title"] == title)
    return section["blocks"]


def column(content, heading, note=None, part="value", behavior="Ball"):
    """Returns one part of each cell in a column of a behavior's table."""
    table = blocks(content, behavior)[0]
    (index,) = (
        i for i, one in enumerate(table["columns"]) if one["heading"] == heading and note in (None, one["note"])
    )
    return [row["cells"][index][part] for row in table["rows"]]


def reward_lines(content, behavior="Ball"):
    return blocks(content, behavior)[1]["plots"][0]["lines"]


def speed_lines(content, behavior="Ball"):
    return blocks(content, behavior)[2]["plots"][0]["lines"]


def warnings(content):
    return [(item["run"], item["text"]) for item in blocks(content, "Warnings")[0]["items"]]


def differing_settings(content):
    rows = blocks(content, "Settings that differ")[0]["rows"]
    return [(row["heading"], *(cell["value"] for cell in row["cells"])) for row in rows]


def content_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])
