"""Summaries and settings as the console lines of mlagents-learn."""

import logging
from typing import Any

import numpy as np

from fastagents.results.stats import ELO, GROUP_REWARD, REWARD, Summary

logger = logging.getLogger(__name__)


class ConsoleWriter:
    def write(self, summary: Summary) -> None:
        series = summary.series
        parts = [summary.behavior, f"Step: {summary.step}", f"Time Elapsed: {summary.elapsed_s:.3f} s"]
        if REWARD not in series:
            parts.append("No episode was completed since last summary")
        else:
            parts.append(f"Mean Reward: {series[REWARD].value:.3f}")
            if GROUP_REWARD in series:
                parts.append(f"Mean Group Reward: {series[GROUP_REWARD].value:.3f}")
            else:
                parts.append(f"Std of Reward: {np.std(series[REWARD].values):.3f}")
        parts.append("Training" if summary.training else "Not Training")
        if ELO in series:
            parts.append(f"ELO: {series[ELO].value:.3f}")
        logger.info("%s.", ". ".join(parts))
        for remark in summary.remarks:
            logger.info("%s", remark)


def settings_text(settings: dict[str, Any], depth: int = 0) -> str:
    indent = "\t" + "  " * depth
    return "\n".join(
        f"{indent}{key}:\t" + ("\n" + settings_text(value, depth + 1) if isinstance(value, dict) else str(value))
        for key, value in settings.items()
    )
