"""These functions read a run's JSON and YAML files, any of which may be missing, damaged or of another shape."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml


def read_document(path: Path, warnings: list[str]) -> dict[Any, Any]:
    """Returns an empty mapping if the file is missing or unusable, and adds a warning in the second case."""
    try:
        data = path.read_bytes()
        document = json.loads(data) if path.suffix == ".json" else yaml.safe_load(data)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        warnings.append(f"{path.name} cannot be read ({error.strerror}), and is left out.")
        return {}
    except (ValueError, RecursionError, yaml.YAMLError):
        document = None
    if not isinstance(document, dict):
        warnings.append(damage_warning(path.name))
        return {}
    return document


def damage_warning(name: str) -> str:
    return f"{name} is damaged, and is left out."


def mapping_at(document: object, *keys: str) -> dict[Any, Any]:
    """Returns the mapping under these nested keys, or an empty one if there is none."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def non_negative(value: object) -> float | None:
    """Returns the value if it is a finite number that is not negative, and otherwise None."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= sys.float_info.max:
        return float(value)
    return None
