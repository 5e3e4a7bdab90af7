"""Lists the rules. A rule's name is the `kind` of its findings in `diagnosis.json`, so it must not change."""

from fastagents.monitoring.diagnosis import game_rules, learning_rules
from fastagents.monitoring.diagnosis.case import Case, Verdict

PLATEAU = learning_rules.plateau.__name__

_INDEPENDENT = (
    game_rules.no_episode_ends,
    game_rules.constant_observation,
    game_rules.observation_scale,
    game_rules.reward_scale,
)
# These explain the same curve, so only the first that holds is reported: a cause comes before its effects.
_EXPLANATIONS = (
    game_rules.same_reward,
    learning_rules.early_exit,
    learning_rules.collapse,
    learning_rules.actions_at_limits,
    learning_rules.entropy_gone,
    learning_rules.no_progress,
    learning_rules.lesson_out_of_reach,
    learning_rules.plateau,
)


def judge(case: Case) -> dict[str, Verdict]:
    """Returns what holds now, by kind."""
    verdicts = {rule.__name__: verdict for rule in _INDEPENDENT if (verdict := rule(case))}
    for rule in _EXPLANATIONS:
        if verdict := rule(case):
            return verdicts | {rule.__name__: verdict}
    return verdicts
