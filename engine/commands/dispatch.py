"""From a command line to the command or the window that it names, and to the exit status."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from engine.commands.arguments import UsageError, command_of, overrides_of, parse
from engine.commands.terminal import say
from engine.core.catalog import METHODS
from engine.core.parallel import spare_the_cores
from engine.errors import InputError
from engine.figures.workers import MOST_PAINTERS, started_early
from engine.settings import Settings, is_saved, overridden

Window = Callable[[str | None, dict[str, Any]], int]
PAINTERS = {"analyze": MOST_PAINTERS, "evaluate": 1}


def dispatch(words: Sequence[str], window: Window) -> int:
    """The exit status: 0, 1 for input that cannot be used, 2 for wrong usage, or 130 after Ctrl+C."""
    spare_the_cores()
    command = command_of(words)
    try:
        return _run(command, words, window)
    except UsageError as error:
        say(f"eigenlens: {error}\nSee: eigenlens {command}{' ' if command else ''}--help")
        return 2
    except InputError as error:
        say(f"eigenlens: {error}")
        return 1
    except MemoryError:
        say("eigenlens: Memory ran out. Choose a smaller working size (--size) or fewer samples (--limit).")
        return 1
    except KeyboardInterrupt:
        say("eigenlens: Interrupted.")
        return 130


def _run(command: str, words: Sequence[str], window: Window) -> int:
    arguments = parse(words)
    overrides = {} if command in ("project", "network") else overrides_of(arguments)
    # A saved analysis brings a method of its own, and the most permissive one stands for it here.
    widest = max(METHODS, key=lambda name: (METHODS[name].matrices, len(METHODS[name].nouns)))
    try:
        overridden(
            Settings(method=widest) if is_saved(getattr(arguments, "source", None) or "") else Settings(),
            overrides,
        ).check()
    except InputError as error:
        raise UsageError(str(error)) from error
    if command and (arguments.weights or "features" in overrides):
        import_module("engine.commands.network").provide(arguments, overrides)
    if command:
        with started_early(PAINTERS.get(command, 0) * (getattr(arguments, "figures", "none") != "none")):
            import_module(f"engine.commands.{command}").run(arguments, overrides)
        return 0
    return window(arguments.source, overrides)
