"""What an editor says about each key. Algorithms describe their own, and any other key takes the help of its flag."""

from fastagents.config import options
from fastagents_trainers import settings
from fastagents_trainers.algorithms.registry import ALGORITHMS

_SEED = "Seed of this sampler's draws. -1 takes one from the run's seed."
_ENCODING_SIZE = "Deprecated. Write network_settings.hidden_units instead."
_DEMO_PATH = "A .demo file, or a folder of them, relative to the working directory. It is required."
_SIGNAL_RATE = "Step size for this signal's own networks."
_FIRST, *_OTHERS, _LAST = (f"{name} {algorithm.suits}" for name, algorithm in ALGORITHMS.items())

# A class also has the descriptions of its bases.
DESCRIPTIONS: dict[type, dict[str, str]] = {
    options.RunOptions: {
        "default_settings": "Settings that every behavior starts from. Behaviors that are not listed train with these.",
        "behaviors": "How to train each behavior, under its Behavior Name from Unity's Behavior Parameters.",
        "env_settings": "Which build to run, and how many copies of it.",
        "engine_settings": "How Unity runs and renders during training.",
        "environment_parameters": "Numbers that the game reads from Academy.Instance.EnvironmentParameters.",
        "checkpoint_settings": "Where the run is saved, and what it starts from.",
        "torch_settings": "Where the networks are trained.",
        "debug": "Log in detail, and show the players' output.",
        "fastagents": "Settings that only fastagents has. mlagents-learn refuses a file with this section.",
    },
    options.EnvSettings: {
        "env_path": "The Unity build to start. Without one, training waits for Play in the editor.",
        "env_args": "Arguments for the build, as a list or one command line. The flag takes the rest of the line.",
        "base_port": "Port of the first player. Each further one takes the next. Left out, busy ports are skipped.",
        "num_envs": "Copies of the build to run at once, or auto to add them while that pays.",
        "num_areas": "Training areas in each player, for scenes with a Training Area Replicator.",
        "timeout_wait": "Seconds for a player to start or step. Left out, the editor is awaited for ever.",
        "max_lifetime_restarts": "Restarts before a player is given up. Left out, or with -1, there is no limit.",
        "restarts_rate_limit_n": "Restarts within one period. Left out, or with -1, there is no limit.",
    },
    options.EngineSettings: {
        "quality_level": "Index of the quality level in the project's Quality settings. Lower renders faster.",
        "time_scale": "How many times faster than real time the game runs. Too high a value can upset physics.",
        "target_frame_rate": "Frames a second that Unity aims for. -1 is as many as it can.",
        "capture_frame_rate": "Each frame lasts 1 / this many seconds before time_scale, however long it really takes.",
    },
    options.TorchSettings: {"device": "Where to learn: cpu, cuda, cuda:1 or mps. Left out, the faster is chosen."},
    options.CheckpointSettings: {
        "initialize_from": "Start at step 0 with the bot of this run, even if the game has changed.",
        "inference": "Play without learning. With resume, it plays the run's model.",
        "load_model": "Deprecated, and without effect. Write resume instead.",
        "train_model": "Deprecated, and without effect: a run trains unless inference is true.",
    },
    options.OwnSettings: {
        "torch_threads": "Threads that share one of torch's operations. Left out, the run chooses.",
        "interop_threads": "Threads that run separate torch operations side by side. Left out, the run chooses.",
        "precision": "auto lets updates use bfloat16 where the processor is faster with it. float32 rules that out.",
        "collectors": "Processes that serve the players. Left out, one for four players, if cores allow.",
        "acting": "Whether the collectors choose the actions, or the learner does on its GPU. auto times both.",
        "grpc_server": "own is the faster server. Try grpcio if a game cannot connect.",
        "image_layout": "Whether uncompressed images have channels first (chw) or last (hwc). auto goes by package.",
        "bind": "Also accept players at this IP address, or 0.0.0.0 for all. Anyone who reaches it can play.",
        "max_time": "Save and stop after this long from the start, such as 90m, 1h30m, 2d or a number of seconds.",
        "smoothness": "From 0 to 1, how calmly the bot plays. Left out, it is 0 or the resumed run's. Not for dqn.",
        "pacing": "sync pauses the players during updates; overlap keeps them running. Left out, the trainer chooses.",
        "search_space": "The settings that fastagents tune varies, in place of its own choice. Training ignores it.",
    },
    options.SearchRange: {"min": "The lowest value to try.", "max": "The highest value to try."},
    options.ConstantSampler: {"seed": _SEED, "value": "The number that the game gets."},
    options.UniformSampler: {
        "seed": _SEED,
        "min_value": "The lowest number that can be drawn.",
        "max_value": "The highest number that can be drawn.",
    },
    options.GaussianSampler: {
        "seed": _SEED,
        "mean": "The centre of the bell curve.",
        "st_dev": "Its standard deviation: two draws in three are this close to the mean.",
    },
    options.MultiRangeSampler: {"seed": _SEED, "intervals": "The [low, high] pairs from which numbers are drawn."},
    options.CompletionCriteria: {
        "behavior": "The Behavior Name whose results end the lesson.",
        "measure": "reward is the mean return of recent episodes; progress is the share of max_steps that is done.",
        "min_lesson_length": "Episodes that the lesson lasts at least, and over which the reward is averaged.",
        "signal_smoothing": "Smooth the reward, so that one lucky stretch does not end the lesson.",
        "threshold": "The lesson ends when the measure passes this. For progress it is from 0 to 1.",
        "require_reset": "Restart every episode when the lesson ends.",
    },
    options.Lesson: {
        "value": "The parameter during this lesson: a number or a sampler.",
        "name": "What the console calls this lesson.",
        "completion_criteria": "When to move on. Every lesson but the last needs it.",
    },
    options.Curriculum: {"curriculum": "Lessons that follow one another as the agent improves."},
    settings.TrainerSettings: {
        "trainer_type": f"{_FIRST.replace(' ', ' suits ', 1)}, {', '.join(_OTHERS)}, and {_LAST}.",
        "hyperparameters": "How the algorithm learns. The keys depend on trainer_type, which must be given too.",
        "checkpoint_interval": "Steps between checkpoints, each with an exported model.",
        "network_settings": "The size and kind of the neural network.",
        "reward_signals": "What is rewarded. If you list any, list extrinsic too to keep the game's own rewards.",
        "init_path": "A .pt checkpoint whose weights this behavior starts with.",
        "keep_checkpoints": "How many of the newest checkpoints to keep. 0 keeps all.",
        "even_checkpoints": "Spread keep_checkpoints evenly over max_steps, in place of checkpoint_interval.",
        "max_steps": "Training ends after this many decisions, summed over all agents and players.",
        "time_horizon": "The longest stretch of an agent's steps before the rest of its reward is estimated.",
        "summary_freq": "Steps between the reports in the console and TensorBoard.",
        "threaded": "Keep the players running during updates.",
        "self_play": "Train one team against earlier versions of the other. For games with opposing Team Ids.",
        "behavioral_cloning": "Also teach the policy to copy recorded demonstrations.",
    },
    settings.NetworkSettings: {
        "normalize": "Rescale vector observations by their running mean. For values that are not about -1 to 1.",
        "hidden_units": "Width of each layer. Harder tasks need more. Usually 32 to 512.",
        "num_layers": "Layers after the observations. Usually 1 to 3.",
        "vis_encode_type": (
            "The network for images. The smallest side that each takes: simple 20 pixels, nature_cnn 36, resnet 15, "
            "match3 5, fully_connected 1."
        ),
        "memory": "Give the agent an LSTM, for tasks in which it must remember what it saw.",
        "goal_conditioning_type": "hyper lets goal sensors generate a layer's weights; none makes them plain inputs.",
        "deterministic": "Always take the most likely action. For inference, since it stops exploration.",
    },
    settings.MemorySettings: {
        "sequence_length": "Steps in a row that the memory is trained on. At most batch_size.",
        "memory_size": "Numbers that the agent remembers. It must be even.",
    },
    settings.RewardSignalSettings: {
        "gamma": "How much later rewards count. The agent looks about 1 / (1 - gamma) decisions ahead.",
        "strength": "This signal's rewards are multiplied by it.",
        "network_settings": "The size of this signal's own network, if it has one.",
    },
    settings.CuriositySettings: {"learning_rate": _SIGNAL_RATE, "encoding_size": _ENCODING_SIZE},
    settings.RNDSettings: {"learning_rate": _SIGNAL_RATE, "encoding_size": _ENCODING_SIZE},
    settings.GAILSettings: {
        "learning_rate": _SIGNAL_RATE,
        "encoding_size": _ENCODING_SIZE,
        "use_actions": "Reward acting like the demonstrations, and not only reaching the same situations.",
        "use_vail": "Add noise to the discriminator, which makes it slower and steadier.",
        "demo_path": _DEMO_PATH,
    },
    settings.CloningSettings: {
        "demo_path": _DEMO_PATH,
        "steps": "Steps over which cloning fades out. 0 keeps it for the whole run.",
        "strength": "Cloning's learning rate, as a multiple of the trainer's.",
        "samples_per_update": "The most demonstration steps used in one update. 0 uses all.",
        "num_epoch": "Passes over the demonstrations in each update. Left out, it is 3.",
        "batch_size": "Demonstration steps in each gradient step. Left out, it is the trainer's.",
    },
    settings.SelfPlaySettings: {
        "save_steps": "Steps between the snapshots that become opponents.",
        "team_change": "Steps before the other team takes its turn to learn.",
        "swap_steps": "Steps of the opponent before it is replaced by another snapshot.",
        "window": "How many snapshots the opponents are drawn from.",
        "play_against_latest_model_ratio": "Chance, from 0 to 1, that the opponent is the present policy.",
        "initial_elo": "The ELO rating to start from.",
    },
}

SIGNALS = {
    "extrinsic": "The rewards that the game gives with AddReward and SetReward.",
    "curiosity": "Rewards outcomes that the agent could not predict. For games whose own rewards are rare.",
    "rnd": "Rewards situations that the agent has seldom seen. For games whose own rewards are rare.",
    "gail": "Rewards behaving like recorded demonstrations.",
}
SAMPLER_TYPE = "How the number is drawn each time the game reads it."
SAMPLER_PARAMETERS = "The sampler's settings. The keys depend on sampler_type."
BEHAVIOR = "How to train the agents that have this Behavior Name."
SEARCHED = "A range such as {min: 1e-4, max: 3e-3}, or choices such as [128, 256]."
PARAMETER = "A number, a sampler, or a curriculum of lessons."
