"""Whole runs against the built-in player."""

from harness import Bench


def config(kind, max_steps, network=(), **hyper):
    hyper = {"batch_size": 64, "learning_rate": 3e-3, "steps_per_update": 4, **hyper}
    network = {"hidden_units": 32, "num_layers": 1, **dict(network)}
    settings = {"trainer_type": kind, "hyperparameters": hyper, "network_settings": network, "max_steps": max_steps}
    return {"default_settings": settings | {"summary_freq": 500}}


def adam_steps(run, name, key):
    return int(run.checkpoint(name)[key]["state"][6]["step"])


def test_sac_learns_hybrid_actions_and_resumes_with_its_buffer(tmp_path):
    bench, hyper = Bench(tmp_path), {"init_entcoef": 0.05, "save_replay_buffer": True}
    run = bench.learn(config("sac", 3000, **hyper), scene="Hybrid")
    assert run.mean_return() > 0.8
    assert "Replay buffer: 50,000 steps in at most" in run.console
    assert adam_steps(run, "Hybrid", "Optimizer:policy_optimizer") == 749
    assert {"Losses/Q1 Loss", "Policy/Discrete Entropy Coeff", "Policy/Extrinsic Value"} <= set(run.scalars("Hybrid"))
    step = run.step("Hybrid")
    run = bench.learn(config("sac", 3600, **hyper), "--resume", scene="Hybrid")
    assert any(line.startswith("Loaded ") for line in run.logged("INFO"))
    assert run.mean_return(last=1) > 0.8
    assert adam_steps(run, "Hybrid", "Optimizer:policy_optimizer") == 749 + 900 - step // 4


def test_dqn_learns_to_remember(tmp_path):
    memory = {"memory": {"sequence_length": 8, "memory_size": 32}}
    hyper = {"steps_per_update": 16, "learning_rate": 1e-2, "exploration_final_eps": 0.0}
    assert Bench(tmp_path).learn(config("dqn", 6000, memory, **hyper), scene="Memory").mean_return() > 0.85


def test_sac_updates_with_every_kind_of_sensor_and_memory(tmp_path):
    network = {"memory": {"sequence_length": 4, "memory_size": 8}, "hidden_units": 8, "normalize": True}
    run = Bench(tmp_path).learn(config("sac", 100, network, batch_size=8, steps_per_update=20), scene="KitchenSink")
    assert adam_steps(run, "KitchenSink", "Optimizer:policy_optimizer") == 4
