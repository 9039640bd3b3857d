"""What every command does first: check its options and its folder, before any work."""

import tempfile
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from engine.commands.arguments import UsageError
from engine.commands.terminal import say
from engine.errors import InputError
from engine.export.figures import FigureOptions
from engine.export.files import unwritable
from engine.sources.names import counted


def figure_options(arguments: Namespace) -> FigureOptions | None:
    if arguments.figures == "none":
        return None
    try:
        return FigureOptions(arguments.figures, arguments.dpi, arguments.figure_size)
    except InputError as error:
        raise UsageError(str(error)) from error


def check_folder(folder: Path, force: bool) -> None:
    """Nothing is created, so that a command which fails leaves no empty folder."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, not a folder. Choose another place.")
        if nearest is folder and not force and any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty. Choose another folder, or add --force to write into it."
            )
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise unwritable(folder, error) from error


def tell(notes: Iterable[str], skipped: list[tuple[str, str]]) -> None:
    for note in notes:
        say(f"Note: {note}")
    if skipped:
        say(f"Skipped {counted(len(skipped), 'file')}:")
    for file, reason in skipped:
        say(f"  {file}: {reason}")
