"""Paths as users type them, on any platform."""

import os
from pathlib import Path

_LONG_PATH_PREFIX, _LONG_SHARE_PREFIX = "\\\\?\\", "\\\\?\\UNC\\"


def expand_user_path(text: str) -> Path:
    r"""With `~/` and `~\` as the home folder. A file named `~draft.csv` is left alone."""
    # Windows takes any word after the tilde for a user, without asking whether there is one.
    at_home = os.name != "nt" or text[:2] in ("~", "~/", "~\\")
    return Path(os.path.expanduser(text) if at_home else text)  # noqa: PTH111, as Path's would raise


def absolute_path(path: str | Path) -> Path:
    """Absolute and without `..`. A link keeps its own name, which `Path.resolve` would replace."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def join_path(folder: str | Path, name: str) -> str:
    r"""The path of a name with "/". Windows accepts no "/" in a path that starts with `\\?\`."""
    return f"{str(folder).rstrip(os.sep)}{os.sep}{name.replace('/', os.sep)}"


def strip_long_path_prefix(path: Path) -> Path:
    r"""Without the `\\?\` with which Windows spells a long path."""
    text = str(path)
    return (
        Path(text.replace(_LONG_SHARE_PREFIX, "\\\\", 1).removeprefix(_LONG_PATH_PREFIX))
        if text.startswith(_LONG_PATH_PREFIX)
        else path
    )


def is_same_file(one: str | Path, other: str | Path) -> bool:
    try:
        return Path(one).samefile(other)
    except OSError, ValueError:
        return False
