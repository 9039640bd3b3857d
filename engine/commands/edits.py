"""Read the file of `--edits`, which holds class edits and sample lists too long for a command line."""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from engine.errors import InputError


class _Edits(Struct, forbid_unknown_fields=True, omit_defaults=True):
    class_edits: dict[str, str] | None = None
    only: list[str] | None = None
    exclude: list[str] | None = None


def read_edits(path: Path) -> dict[str, list[Any]]:
    """Return the edits in a JSON file as fields of Settings."""
    try:
        edits = msgspec.to_builtins(msgspec.convert(json.loads(path.read_bytes()), _Edits))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(
            f"{path} is no edits file. It is JSON, such as "
            '{"class_edits": {"1.png": "cat"}, "only": [], "exclude": ["2.png"]}.'
        ) from error
    return {name: list(items.items()) if name == "class_edits" else items for name, items in edits.items()}
