"""Handle the paths that users type, on any platform."""

import os
from pathlib import Path

_LONG_PATH_PREFIX = "\\\\?\\"
_LONG_SHARE_PREFIX = "\\\\?\\UNC\\"


def expand_user_path(text: str) -> Path:
    r"""Expand a leading `~/` or `~\` to the home folder. A file named `~draft.csv` is left unchanged."""
    # On Windows, expanduser treats any word after the tilde as a user name, even if no such user exists.
    at_home = os.name != "nt" or text[:2] in ("~", "~/", "~\\")
    # os.path.expanduser is used because Path.expanduser raises an error for an unknown user.
    return Path(os.path.expanduser(text) if at_home else text)  # noqa: PTH111


def absolute_path(path: str | Path) -> Path:
    """Return the absolute path without `..` parts. Unlike `Path.resolve`, this does not follow links."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def join_path(folder: str | Path, name: str) -> str:
    r"""Join a folder and a name that is written with "/", using the platform's separator throughout.

    Windows does not accept "/" in a path that starts with `\\?\`.
    """
    return f"{str(folder).rstrip(os.sep)}{os.sep}{name.replace('/', os.sep)}"


def strip_long_path_prefix(path: Path) -> Path:
    r"""Remove the prefix `\\?\`, with which Windows marks a long path."""
    text = str(path)
    return (
        Path(text.replace(_LONG_SHARE_PREFIX, "\\\\", 1).removeprefix(_LONG_PATH_PREFIX))
        if text.startswith(_LONG_PATH_PREFIX)
        else path
    )


def is_same_file(first: str | Path, second: str | Path) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError, ValueError:
        return False
