"""A run's JSON and YAML files, any of which may be missing, damaged or of another shape."""

import json
import sys
from pathlib import Path
from typing import Any

import yaml


def read_document(path: Path, notes: list[str]) -> dict[Any, Any]:
    """Empty if the file is missing or, with a note, of no use."""
    try:
        data = path.read_bytes()
        document = json.loads(data) if path.suffix == ".json" else yaml.safe_load(data)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        notes.append(f"{path.name} cannot be read ({error.strerror}), and is left out.")
        return {}
    except (ValueError, RecursionError, yaml.YAMLError):
        document = None
    if not isinstance(document, dict):
        notes.append(damage_note(path.name))
        return {}
    return document


def damage_note(name: str) -> str:
    return f"{name} is damaged, and is left out."


def mapping_at(document: object, *keys: str) -> dict[Any, Any]:
    """Empty if there is none."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def amount(value: object) -> float | None:
    """A finite number that is not negative, or None."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= sys.float_info.max:
        return float(value)
    return None
