"""--resume, --initialize-from, init_path, --inference and --force. Random play earns 1/3, `earlier` above 0.9."""

from statistics import fmean

import torch

from harness import behavior, files_under

LEARNT = 0.8


def pick(**changes):
    return {"behaviors": {"Pick": behavior(**changes)}}


def first_returns(run):
    """Of the episodes before the first update."""
    return fmean(run.returns()[:200])


def adam_steps(run):
    return max(int(entry["step"]) for entry in run.checkpoint("Pick")["Optimizer:value_optimizer"]["state"].values())


def event_files(run):
    return {path.name for path in (run.folder / "Pick").glob("events.out*")}


def without_inference_logs(folder):
    return {name: data for name, data in files_under(folder).items() if not name.startswith("run_logs/inference/")}


def test_resume_goes_on_from_the_checkpoint_and_prunes_only_its_own_files(used_bench, earlier):
    original = files_under(earlier.folder)
    run = used_bench.learn(pick(max_steps=4000, keep_checkpoints=2), "--resume", "--force", scene="Pick")
    assert f"Resuming from {run.folder / 'Pick'}." in run.logged("INFO")
    assert f"Resuming training from step {earlier.step('Pick')}." in run.logged("INFO")
    assert [line.step for line in run.summaries()] == [3500, 4000]
    assert first_returns(run) > LEARNT
    assert adam_steps(run) > adam_steps(earlier)
    assert event_files(run) > event_files(earlier)
    kept = [earlier.step("Pick"), run.step("Pick")]
    assert [entry["steps"] for entry in run.status()["Pick"]["checkpoints"]] == kept
    assert {path.name for path in (run.folder / "Pick").glob("Pick-*.pt")} == {f"Pick-{step}.pt" for step in kept}
    assert files_under(earlier.folder) == original


def test_resuming_a_finished_run_exports_it_again(used_bench, earlier):
    (used_bench.results / "run" / "Pick.onnx").unlink()
    run = used_bench.learn(pick(max_steps=3000), "--resume", scene="Pick")
    assert run.step("Pick") == earlier.step("Pick")
    assert (run.folder / "Pick.onnx").read_bytes() == (earlier.folder / "Pick.onnx").read_bytes()


def test_initialize_from_starts_at_step_0_with_the_weights_even_of_unlisted_behaviors(used_bench, earlier):
    config = {"default_settings": behavior(max_steps=500)}
    player = ["--behavior", "Pick,Fresh"]
    run = used_bench.learn(config, "--initialize-from", "run", scene="Pick", player=player, run_id="next")
    source = used_bench.results / "run"
    assert f"Initializing from {source / 'Pick' / 'checkpoint.pt'}." in run.logged("INFO")
    assert f"Starting training from step 0 and saving to {run.folder / 'Pick'}." in run.logged("INFO")
    assert run.logged("WARNING") == [f"{source} has no checkpoint of behavior Fresh, which starts from scratch."]
    assert run.step("Pick") < 1000
    assert fmean(run.returns("Pick")) > LEARNT > fmean(run.returns("Fresh"))
    assert files_under(source) == files_under(earlier.folder)


def test_initialize_from_keeps_the_layers_that_fit(used_bench, earlier):
    config = pick(max_steps=100, network_settings={"num_layers": 2})
    run = used_bench.learn(config, "--initialize-from", "run", scene="Pick", run_id="next")
    assert "Lost: num_layers was 1 and is now 2." in run.logged("WARNING")[0]
    old, new = earlier.checkpoint("Pick")["Policy"], run.checkpoint("Pick")["Policy"]
    assert old.keys() < new.keys()
    assert all(torch.equal(new[name], tensor) for name, tensor in old.items())


def test_init_path_starts_a_run_but_does_not_beat_resume(bench, earlier):
    source = earlier.folder / "Pick" / "checkpoint.pt"
    first = bench.learn(pick(max_steps=300, init_path=str(source)), scene="Pick")
    assert first_returns(first) > LEARNT
    step = first.step("Pick")
    assert step < 1000
    second = bench.learn(pick(max_steps=400, init_path=str(source)), "--resume", scene="Pick")
    assert f"Resuming training from step {step}." in second.logged("INFO")
    assert "Initializing from" not in second.console


def test_inference_acts_past_max_steps_and_writes_nothing(used_bench, earlier):
    flags = ["--resume", "--inference", "--deterministic", "--max-lifetime-restarts", 0]
    config = pick(max_steps=3100, checkpoint_interval=100, keep_checkpoints=1)
    run = used_bench.learn(config, *flags, scene="Pick", player=["--fault", "quit", "--fault-at", 80])
    assert [(line.step, line.training) for line in run.summaries()] == [(3500, False), (4000, False)]
    assert set(run.returns()) == {1}
    assert files_under(run.folder / "run_logs" / "inference").keys() == {"Player-0.log"}
    assert without_inference_logs(run.folder) == files_under(earlier.folder)


def test_force_starts_afresh_and_replaces_the_events(used_bench, earlier):
    run = used_bench.learn(pick(max_steps=500), "--force", "--seed", 2, scene="Pick")
    assert first_returns(run) < 0.5
    assert run.returns()[:200] != earlier.returns()[:200]  # another seed, another run
    assert list(run.scalars("Pick")["Policy/Entropy"]) == [500]
    assert [entry["steps"] for entry in run.status()["Pick"]["checkpoints"]] == [run.step("Pick")]
    assert "The earlier run's numbered checkpoints stay" in run.logged("WARNING")[0]
