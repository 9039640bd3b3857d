"""`--edits`: class edits and lists of samples that are too long for a command line."""

import json
from pathlib import Path
from typing import Any

from engine.errors import InputError


def read_edits(path: Path) -> dict[str, list[Any]]:
    """Fields of Settings."""
    try:
        edits = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, RecursionError):
        edits = None
    kinds = {"class_edits": dict, "only": list, "exclude": list}
    if not isinstance(edits, dict) or not all(
        type(items) is kinds.get(name)
        and all(isinstance(text, str) for text in (items.values() if name == "class_edits" else items))
        for name, items in edits.items()
    ):
        raise InputError(
            f"{path} is no edits file. It is JSON, such as "
            '{"class_edits": {"1.png": "cat"}, "only": [], "exclude": ["2.png"]}.'
        )
    return {name: list(items.items()) if name == "class_edits" else items for name, items in edits.items()}
