"""Everything that a run is told, in the layout of `configuration.yaml`.

A field is a YAML key, and a `Flag` in its annotation makes it a flag as well: nothing else lists either.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from fastagents.config.command_line import CommandLine
from fastagents_trainers.settings import TrainerSettings
from fastagents_trainers.settings.rules import Amount, Count, FilePath, Fraction, Range, Required


@dataclass(frozen=True)
class Flag:
    help: str | None  # None hides it from --help
    name: str | None = None  # None: the field's name, with dashes
    sets: str | None = None  # makes it a switch that stores this value
    word: str | None = None  # accepted in place of a number


@dataclass(frozen=True)
class NoKey:
    """Marks a field that cannot be set in the YAML."""


# Unity receives numbers in 32 bits.
_INT32_MAX = 2**31 - 1
UnityInt = Annotated[int, Range(-_INT32_MAX - 1, _INT32_MAX)]
UnitySize = Annotated[int, Range(0, _INT32_MAX)]
UnityFloat = Annotated[float, Range(-3.4028235e38, 3.4028235e38)]


@dataclass(frozen=True)
class EnvSettings:
    env_path: Annotated[FilePath | None, Flag("the Unity build; without one, wait for the editor", "--env")] = None
    env_args: Annotated[tuple[str, ...] | None, Flag("pass the rest of the line to the build")] = None
    base_port: Annotated[int, Range(1, 65535), Flag("player i uses this port + i")] = 5005
    num_envs: Annotated[Count, Flag("copies of the build to run, or auto", word="auto")] = 1
    num_areas: Annotated[int, Range(1, _INT32_MAX), Flag("training areas in each player")] = 1
    timeout_wait: Annotated[Count, Flag("seconds to wait for a player to start, step or close")] = 60
    seed: Annotated[int, Range(-1, _INT32_MAX), Flag("random seed; -1 draws one")] = -1
    max_lifetime_restarts: Annotated[int, Flag("restarts allowed per player; unlimited unless set, or if -1")] = 10
    restarts_rate_limit_n: Annotated[int, Flag("restarts per player and period; unlimited unless set, or if -1")] = 1
    restarts_rate_limit_period_s: Annotated[int, Flag("that period, in seconds")] = 60


@dataclass(frozen=True)
class EngineSettings:
    width: Annotated[UnitySize, Flag("window width in pixels")] = 84
    height: Annotated[UnitySize, Flag("window height in pixels")] = 84
    quality_level: Annotated[UnityInt, Flag("Unity's quality level")] = 5
    time_scale: Annotated[UnityFloat, Flag("Unity's Time.timeScale")] = 20.0
    target_frame_rate: Annotated[UnityInt, Flag("Unity's Application.targetFrameRate")] = -1
    capture_frame_rate: Annotated[UnityInt, Flag("Unity's Time.captureFramerate")] = 60
    no_graphics: Annotated[bool, Flag("run players without rendering; cameras then see nothing")] = False
    no_graphics_monitor: Annotated[bool, Flag("let only the first player render")] = False


@dataclass(frozen=True)
class CheckpointSettings:
    """Where a run is saved and what it starts from. At most one of `resume` and `initialize_from` is set."""

    run_id: Annotated[str, Flag("the run's folder under the results folder")] = "ppo"
    initialize_from: Annotated[str | None, Flag("start at step 0 with the weights of this run")] = None
    load_model: Annotated[bool, Flag(None, "--load")] = False
    resume: Annotated[bool, Flag("continue the run from its last checkpoint")] = False
    force: Annotated[bool, Flag("overwrite a run of the same id")] = False
    train_model: Annotated[bool, Flag(None, "--train")] = False
    inference: Annotated[bool, Flag("act without learning")] = False
    results_dir: Annotated[FilePath, Flag("the results folder")] = "results"


@dataclass(frozen=True)
class TorchSettings:
    device: Annotated[str | None, Flag("where updates run: cpu, cuda, cuda:1, ...", "--torch-device")] = None


@dataclass(frozen=True)
class SearchRange:
    min: Annotated[float, Required()]
    max: Annotated[float, Required()]


Choices = tuple[bool | int | float | str, ...]
SearchSpace = dict[str, SearchRange | Choices]  # by the setting's key, or its dotted path in a behavior


@dataclass(frozen=True)
class OwnSettings:
    """The `fastagents:` section, which mlagents-learn lacks. None leaves the choice to the run."""

    torch_threads: Annotated[Count | None, Flag("torch's intra-op threads")] = None
    interop_threads: Annotated[Count | None, Flag("torch's inter-op threads")] = None
    precision: Annotated[Literal["auto", "float32"], Flag("whether updates may use bfloat16")] = "auto"
    collectors: Annotated[Count | None, Flag("processes that serve the players")] = None
    pacing: Annotated[
        Literal["sync", "overlap"] | None,
        Flag("pause players during updates", "--sync", sets="sync"),
        Flag("keep players running during updates", "--overlap", sets="overlap"),
    ] = None
    image_layout: Annotated[Literal["auto", "chw", "hwc"], Flag("order of the floats in uncompressed images")] = "auto"
    cpu_limit: Annotated[str | None, Flag("keep trainer and players within 50%% of the machine, or N cores")] = None
    bind: Annotated[str | None, Flag("serve this IP address too, not only loopback")] = None
    acting: Annotated[Literal["auto", "collectors", "learner"], Flag("where the policy's network runs")] = "auto"
    grpc_server: Annotated[Literal["own", "grpcio"], Flag("what speaks gRPC with the players")] = "own"
    ray: Annotated[str | None, Flag("run the players on the Ray cluster whose head is at HOST:PORT")] = None
    max_time: Annotated[str | None, Flag("save and stop after this long: 90m, 8h, or seconds")] = None
    stop_at_reward: Annotated[float | None, Flag("save and stop once the smoothed reward reaches this")] = None
    stop_at_plateau: Annotated[bool, Flag("save and stop once the reward has risen and then levelled off")] = False
    smoothness: Annotated[Fraction | None, Flag("0 to 1: how calmly the bot acts; 0 unless set or resumed")] = None
    changes: Annotated[str | None, NoKey(), Flag('with --initialize-from, where the game changed: "Rays: +3"')] = None
    search_space: SearchSpace | None = None
    auto_envs: Annotated[bool, NoKey()] = False  # num_envs was "auto"
    demo: Annotated[bool, NoKey(), Flag("train a built-in scene, without Unity")] = False


@dataclass(frozen=True)
class ConstantSampler:
    seed: UnityInt = -1
    value: UnityFloat = 0.0

    def __str__(self) -> str:
        return f"Float: value={self.value}"


@dataclass(frozen=True)
class UniformSampler:
    seed: UnityInt = -1
    min_value: UnityFloat = 0.0
    max_value: UnityFloat = 1.0

    def __str__(self) -> str:
        return f"Uniform sampler: min={self.min_value}, max={self.max_value}"


@dataclass(frozen=True)
class GaussianSampler:
    seed: UnityInt = -1
    mean: UnityFloat = 1.0
    st_dev: UnityFloat = 1.0

    def __str__(self) -> str:
        return f"Gaussian sampler: mean={self.mean}, stddev={self.st_dev}"


@dataclass(frozen=True)
class MultiRangeSampler:
    seed: UnityInt = -1
    intervals: tuple[tuple[UnityFloat, UnityFloat], ...] = ((0.0, 1.0),)

    def __str__(self) -> str:
        return f"MultiRangeUniform sampler: intervals={list(self.intervals)}"


Sampler = ConstantSampler | UniformSampler | GaussianSampler | MultiRangeSampler

SAMPLERS: dict[str, type[Sampler]] = {
    "constant": ConstantSampler,
    "uniform": UniformSampler,
    "gaussian": GaussianSampler,
    "multirangeuniform": MultiRangeSampler,
}


@dataclass(frozen=True)
class CompletionCriteria:
    behavior: Annotated[str, Required()]
    measure: Literal["reward", "progress"] = "reward"
    min_lesson_length: Amount = 0
    signal_smoothing: bool = True
    threshold: float = 0.0
    require_reset: bool = False


@dataclass(frozen=True)
class Lesson:
    value: Annotated[Sampler, Required()]
    name: Annotated[str, Required()]
    completion_criteria: CompletionCriteria | None = None  # on every lesson but the last, where it has no effect


@dataclass(frozen=True)
class Curriculum:
    """An environment parameter. A plain number or sampler is one lesson, named after the parameter."""

    curriculum: tuple[Lesson, ...]


@dataclass(frozen=True)
class RunOptions:
    default_settings: TrainerSettings | None = None
    behaviors: dict[str, TrainerSettings] = field(default_factory=dict)
    env_settings: EnvSettings = EnvSettings()
    engine_settings: EngineSettings = EngineSettings()
    environment_parameters: dict[str, Curriculum] | None = None
    checkpoint_settings: CheckpointSettings = CheckpointSettings()
    torch_settings: TorchSettings = TorchSettings()
    debug: Annotated[bool, Flag("log in detail, and show the players' output")] = False
    fastagents: OwnSettings = OwnSettings()
    deterministic: Annotated[bool, NoKey(), Flag("make every behavior take its most likely action")] = False
    auto: Annotated[bool, NoKey(), Flag("train every behavior with trainer_type auto")] = False
    config_path: Annotated[str | None, NoKey()] = field(default=None, compare=False)
    typed: Annotated[frozenset[tuple[str, ...]], NoKey()] = field(default=frozenset(), compare=False)
    command: Annotated[CommandLine | None, NoKey()] = field(default=None, compare=False)  # what they were loaded from

    @property
    def uses_editor(self) -> bool:
        """Whether the user presses Play, as opposed to our starting the game."""
        return self.env_settings.env_path is None and not self.fastagents.demo

    def chose(self, section: str, key: str) -> bool:
        """Whether a setting was typed or differs from its default. A saved configuration.yaml lists every default."""
        settings = getattr(self, section)
        return (section, key) in self.typed or bool(getattr(settings, key) != getattr(type(settings), key))
