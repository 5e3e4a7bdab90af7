"""Shows each training behavior's steps to the diagnosis, together with what the run knows about its task."""

from collections.abc import Iterable
from pathlib import Path

from fastagents.collection.sampling import Collected
from fastagents.config import RunOptions
from fastagents.monitoring.diagnosis.case import Case
from fastagents.monitoring.diagnosis.evidence import Evidence, SensorWatch
from fastagents.monitoring.diagnosis.findings import FindingLog
from fastagents.monitoring.diagnosis.rules import PLATEAU, judge
from fastagents.training.behavior import Behavior
from fastagents.training.curriculum import Curricula
from fastagents_comms.agents import Brain
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.data.experience import Experience


class Diagnostics:
    def __init__(self, options: RunOptions, curricula: Curricula, logs: Path) -> None:
        self.findings = FindingLog(logs)
        self.at_plateau: set[str] = set()
        self._options = options
        self._curricula = curricula
        self._brains: dict[str, Brain] = {}
        self._teams: set[int] = set()
        self._evidence: dict[str, Evidence] = {}
        self._sensors: dict[str, list[SensorWatch]] = {}
        self._trained: set[str] = set()  # the behaviors that may have learnt something before their present evidence

    def meet(self, brains: Iterable[Brain]) -> None:
        """Is called once the behaviors have been accepted, so a refused run leaves the earlier run's findings."""
        if not self._brains and not self._options.checkpoint_settings.inference:
            self.findings.write()
        for brain in brains:
            self._brains[brain.behavior] = brain
            self._teams.add(brain.team)

    def watch(self, behavior: Behavior, collected: Collected) -> None:
        experience, name = collected.experience, behavior.name
        if experience is None or not len(experience.records) or not behavior.training:
            return
        if name not in self._evidence:
            self._evidence[name] = self._begin(behavior, experience)
        if self._evidence[name].add(experience, collected.batch.entropy):
            verdicts = judge(self._case(behavior))
            self.findings.note(name, behavior.step, verdicts)
            (self.at_plateau.add if PLATEAU in verdicts else self.at_plateau.discard)(name)

    def lesson_changed(self) -> None:
        self._trained.update(self._evidence)
        self._evidence.clear()
        self.at_plateau.clear()

    def editor_left(self) -> None:
        """The game may be another at the next Play. An agent that only ever earned the same has learnt nothing."""
        self._trained.update(name for name, one in self._evidence.items() if one.lowest_return < one.highest_return)
        self._evidence.clear()
        self._sensors.clear()
        self.at_plateau.clear()

    def _begin(self, behavior: Behavior, first: Experience) -> Evidence:
        name, settings = behavior.name, behavior.settings
        if name not in self._sensors:
            specs = self._brains[name].spec.observation_specs
            self._sensors[name] = [SensorWatch(s, rows[0]) for s, rows in zip(specs, first.records.obs, strict=True)]
        was_loaded = behavior.first_step or settings.init_path or self._options.checkpoint_settings.initialize_from
        scale = trainer_class(settings.trainer_type).action_scale
        return Evidence(first, self._sensors[name], scale, untrained=not was_loaded and name not in self._trained)

    def _case(self, behavior: Behavior) -> Case:
        asked = self._options.behaviors.get(behavior.name, self._options.default_settings)
        return Case(
            self._evidence[behavior.name],
            behavior.settings,
            is_auto=self._options.auto or (asked is not None and asked.trainer_type == "auto"),
            opposed=len(self._teams) > 1 or behavior.settings.self_play is not None,
            accompanied=len(self._brains) > 1,
            has_curriculum=bool(self._curricula.progress()),
            in_last_lessons=self._curricula.in_last_lessons(),
            lessons=self._curricula.waiting_for_reward(behavior.name),
        )
