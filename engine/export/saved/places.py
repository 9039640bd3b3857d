"""How a saved analysis remembers where its source and its labels file are."""

import contextlib
import os
from pathlib import Path

from engine.export.saved.container import Record, require


def place_of(path: str, home: Path) -> dict[str, str | None]:
    """`home` is the folder of the saved file. The user's own folder is written `~`, which names nobody."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100, as resolve() would follow a link to another name
    relative = None
    with contextlib.suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(whole.parent.resolve() / whole.name, home.resolve())).as_posix()
    with contextlib.suppress(ValueError, RuntimeError):
        whole = "~" / whole.relative_to(Path.home())
    return {"relative": relative, "absolute": whole.as_posix()}


def candidates(place: Record, home: Path) -> list[Path]:
    """Where it may be now, the likeliest first; never empty."""
    relative, absolute = place.optional("relative", str), place.one("absolute", str)
    require("\0" not in f"{relative}{absolute}", "a path")
    paths = [Path(os.path.normpath(home.resolve() / relative))] if relative else []
    paths.append(Path(os.path.expanduser(absolute)))  # noqa: PTH111, which leaves an unknown ~name alone
    paths.append(home.absolute() / Path(absolute).name)
    # A file from elsewhere must not make Windows call a server of its choosing.
    local = [
        path for path in paths if not path.anchor.startswith("\\\\") or path.anchor == home.resolve().anchor
    ]
    return list(dict.fromkeys(path for path in local if path.is_absolute())) or paths[-1:]
