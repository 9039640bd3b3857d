"""Store and resolve the paths of a saved analysis's source and labels file.

The stored paths do not reveal the user's name.
"""

import contextlib
import getpass
import os
import re
from pathlib import Path

from engine.core.paths import absolute_path, expand_user_path, strip_long_path_prefix
from engine.saved import schema
from engine.saved.container import require

USER_PLACEHOLDER = "${USER}"


def make_saved_path(path: str, saved_folder: Path) -> schema.SavedPath:
    """Return the absolute and the relative form of a path, for a file that is saved in `saved_folder`."""
    absolute = absolute_path(path)
    relative = None
    real = strip_long_path_prefix(absolute.parent.resolve() / absolute.name)
    start = strip_long_path_prefix(saved_folder.resolve())
    home = expand_user_path("~")
    trust_share(absolute)
    # If the source is in the home folder and the saved file is not, the relative path would contain the
    # user's name. Leave it out in that case. The absolute path starts with `~` and is enough to find the
    # source.
    if start.is_relative_to(home.resolve()) or not real.is_relative_to(home.resolve()):
        with contextlib.suppress(ValueError):  # Paths on different drives have no relative path.
            relative = Path(os.path.relpath(real, start)).as_posix()
            relative = _hide_user_name(relative) if relative.startswith("../") else relative
    for spelling, folder in ((real, home.resolve()), (strip_long_path_prefix(absolute), home)):
        if spelling.is_relative_to(folder):
            absolute = "~" / spelling.relative_to(folder)
    return schema.SavedPath(_hide_user_name(absolute.as_posix()), relative)


def list_candidate_paths(saved_path: schema.SavedPath, saved_folder: Path) -> list[Path]:
    """List the places where a saved path may point now, most likely first. The list is never empty."""
    relative, absolute = saved_path.relative, saved_path.absolute
    require("\0" not in f"{relative}{absolute}", "a path")
    paths = []
    for user in _user_names():
        paths += (
            [Path(os.path.normpath(saved_folder.resolve() / relative.replace(USER_PLACEHOLDER, user)))]
            if relative
            else []
        )
        paths.append(expand_user_path(absolute.replace(USER_PLACEHOLDER, user)))
    paths.append(saved_folder.absolute() / Path(absolute).name)
    # Windows logs in to a network share as soon as a path on it is used. A file from someone else must not
    # trigger that, so only trusted shares are allowed.
    allowed = {
        "",
        _network_share(saved_folder.resolve()),
        _network_share(saved_folder.absolute()),
        *_trusted_shares(),
    }
    return list(
        dict.fromkeys(path for path in paths if path.is_absolute() and _network_share(path) in allowed)
    )


def trust_share(path: Path) -> None:
    """Remember the network share of a path that the user chose, so that saved analyses may refer to it."""
    if (share := _network_share(path)) and share not in _trusted_shares():
        with contextlib.suppress(OSError):
            # If the share cannot be recorded, the user is later asked to locate the source.
            _shares_file().parent.mkdir(parents=True, exist_ok=True)
            with _shares_file().open("a", encoding="utf-8") as file:
                file.write(f"{share}\n")


def _network_share(path: Path) -> str:
    r"""Return the path's `\\server\share`, or an empty text if the path is not on a network share."""
    drive = strip_long_path_prefix(path).drive
    return drive.lower() if drive.startswith("\\\\") else ""


def _shares_file() -> Path:
    return Path(os.environ.get("LOCALAPPDATA") or expand_user_path("~"), "EigenLens", "shares.txt")


def _trusted_shares() -> list[str]:
    try:
        return _shares_file().read_text("utf-8", "replace").splitlines()
    except OSError:
        return []


def _user_names() -> list[str]:
    names = [expand_user_path("~").name]
    with contextlib.suppress(OSError, KeyError, ImportError):  # In a container, the user may have no name.
        names.append(getpass.getuser())
    return list(dict.fromkeys(filter(None, names))) or [USER_PLACEHOLDER]


def _hide_user_name(path: str) -> str:
    """Replace the user's name with a placeholder in the folders of a path, such as /media/NAME/stick.

    The last part of the path is kept, because it is the source's own name, which is saved anyway.
    """
    folder, slash, name = path.rpartition("/")
    names = "|".join(map(re.escape, _user_names()))
    return re.sub(rf"(?<![^\W_])(?:{names})(?![^\W_])", lambda _: USER_PLACEHOLDER, folder) + slash + name
