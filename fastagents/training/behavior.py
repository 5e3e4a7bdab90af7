"""One behavior of a run: it counts its steps and episodes, and writes its summaries."""

from pathlib import Path

from fastagents.collection.sampling import Collected
from fastagents.training.scoreboard import Scoreboard
from fastagents.training.teams import Teams
from fastagents_comms.agents import Brain
from fastagents_trainers.settings import TrainerSettings

_LIVE_IN_SELF_PLAY = ("save_steps", "team_change", "swap_steps", "play_against_latest_model_ratio")


class Behavior:
    """This one only plays, as under `--inference`. `TrainedBehavior` adds learning and saving."""

    def __init__(self, settings: TrainerSettings, teams: Teams, board: Scoreboard, step: int, *, overlap: bool) -> None:
        self.name = teams.name
        self.settings = settings
        self.board = board
        self.overlap = overlap
        self.step = self.first_step = self._summarized = step
        self.exported: Path | None = None  # the model for Unity, once this run has written it
        self._teams = teams

    @property
    def training(self) -> bool:
        return False

    @property
    def finished(self) -> bool:
        return False

    @property
    def holds_players(self) -> bool:
        return False

    @property
    def live_settings(self) -> set[tuple[str, ...]]:
        """Holds the keys of the settings that `reconfigure` can change."""
        return {("summary_freq",), *(("self_play", key) for key in _LIVE_IN_SELF_PLAY)}

    def reconfigure(self, settings: TrainerSettings) -> None:
        self.settings = self.board.settings = settings
        self._teams.reconfigure(settings)

    def parameters_changed(self) -> None:
        """Is called when the user has given an environment parameter another value."""
        self.board.restart_smoothing(self.step)
        self.lesson_changed()

    def add_team(self, brain: Brain) -> None:
        if brain.team not in self._teams.keys:
            self._teams.add(brain)

    def receive(self, collected: Collected) -> None:
        if experience := collected.experience:
            self.step += len(experience.steps)
            self.board.stats.add("Policy/Entropy", [collected.batch.entropy])
            if len(experience.episodes):
                self.board.count(experience.episodes, self.step, training=self.training)
        self._teams.receive(collected, self.step, self.board.stats)

    def lesson_changed(self) -> None:
        """Is called when a curriculum has changed the game."""

    def editor_left(self) -> None:
        """Is called when Play is stopped, or the editor crashes."""

    def summarize_if_due(self) -> None:
        if (multiple := self.step - self.step % self.settings.summary_freq) > self._summarized:
            self._summarized = multiple
            remarks = self._teams.summarize(self.board.stats)
            self.board.summarize(multiple, self.step, remarks, steps_left=self._steps_left(multiple))

    def _steps_left(self, step: int) -> int | None:
        """Returns None if the behavior does not train at that step."""
        return None
