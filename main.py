"""The entry point of EigenLens, which opens the window or runs a command.

This module is installed as `_eigenlens`, because a user's own `main.py` could hide a module named `main`.
"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def main(words: Sequence[str] | None = None) -> int:
    sys.path.sort(key=_shadows_our_packages)
    from engine.commands.dispatch import dispatch

    return dispatch(sys.argv[1:] if words is None else words, _launch)


def main_without_console() -> int:
    """Run `eigenlens-window`. On Windows it has no console, so errors are shown in a message box."""
    if sys.platform != "win32" or sys.stderr is not None:
        return main()
    import ctypes

    sys.stdout = sys.stderr = output = io.StringIO()
    status = 1
    try:
        status = main()
    except Exception as error:
        output.write(f"EigenLens could not start: {error!r}")
    finally:
        if status:
            ctypes.windll.user32.MessageBoxW(None, output.getvalue()[-2000:], "EigenLens", 0)
    return status


def _launch(source: str | None, overrides: dict[str, Any]) -> int:
    from gui.app import launch

    return launch(source, overrides)


def _shadows_our_packages(entry: str) -> bool:
    """Tell whether this `sys.path` folder holds a user's module that is named like one of our packages."""
    names = [f"{name}{end}" for name in ("engine", "gui", "resources") for end in (".py", "/__init__.py")]
    try:
        ours = Path(entry, "engine/commands/dispatch.py").exists()
        return not ours and any(Path(entry, name).exists() for name in names)
    except OSError:
        return False


if __name__ == "__main__":
    sys.exit(main())
