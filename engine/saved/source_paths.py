"""How a saved analysis remembers where its source and its labels file are, without naming the user."""

import contextlib
import getpass
import os
import re
from pathlib import Path

from engine.core.paths import absolute_path, expand_user_path, strip_long_path_prefix
from engine.saved import schema
from engine.saved.container import require

USER_PLACEHOLDER = "${USER}"


def make_saved_path(path: str, home: Path) -> schema.SavedPath:
    """`home` is the folder of the saved file."""
    whole, relative = absolute_path(path), None
    real, start, own = (
        strip_long_path_prefix(whole.parent.resolve() / whole.name),
        strip_long_path_prefix(home.resolve()),
        expand_user_path("~"),
    )
    trust_share(whole)
    # The way into the user's folder from outside it would spell out its name, and `~` finds it anyway.
    if start.is_relative_to(own.resolve()) or not real.is_relative_to(own.resolve()):
        with contextlib.suppress(ValueError):  # on another drive
            relative = Path(os.path.relpath(real, start)).as_posix()
            relative = _hide_user_name(relative) if relative.startswith("../") else relative
    for spelling, folder in ((real, own.resolve()), (strip_long_path_prefix(whole), own)):
        if spelling.is_relative_to(folder):
            whole = "~" / spelling.relative_to(folder)
    return schema.SavedPath(_hide_user_name(whole.as_posix()), relative)


def list_candidate_paths(place: schema.SavedPath, home: Path) -> list[Path]:
    """The paths where a saved place may be now, the likeliest first; never empty."""
    relative, absolute = place.relative, place.absolute
    require("\0" not in f"{relative}{absolute}", "a path")
    paths = []
    for user in _user_names():
        paths += (
            [Path(os.path.normpath(home.resolve() / relative.replace(USER_PLACEHOLDER, user)))]
            if relative
            else []
        )
        paths.append(expand_user_path(absolute.replace(USER_PLACEHOLDER, user)))
    paths.append(home.absolute() / Path(absolute).name)
    # A file from elsewhere must not make Windows call a server of its choosing, and so log in there.
    allowed = {"", _network_share(home.resolve()), _network_share(home.absolute()), *_trusted_shares()}
    return list(
        dict.fromkeys(path for path in paths if path.is_absolute() and _network_share(path) in allowed)
    )


def trust_share(path: Path) -> None:
    """The user has named this path, so a saved analysis may lead to its network share again."""
    if (share := _network_share(path)) and share not in _trusted_shares():
        with contextlib.suppress(OSError):  # the user is then asked to locate the source
            _shares_file().parent.mkdir(parents=True, exist_ok=True)
            with _shares_file().open("a", encoding="utf-8") as file:
                file.write(f"{share}\n")


def _network_share(path: Path) -> str:
    r"""`\\server\share`, or nothing for a path that is not on one."""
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
    with contextlib.suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        names.append(getpass.getuser())
    return list(dict.fromkeys(filter(None, names))) or [USER_PLACEHOLDER]


def _hide_user_name(path: str) -> str:
    """As for /media/NAME/stick or /scratch/NAME. The last part is the source's own name, which is saved."""
    folder, slash, name = path.rpartition("/")
    names = "|".join(map(re.escape, _user_names()))
    return re.sub(rf"(?<![^\W_])(?:{names})(?![^\W_])", lambda _: USER_PLACEHOLDER, folder) + slash + name
