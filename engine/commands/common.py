"""Steps that the commands share: check the figure options and the output folder, and print notes."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from engine.commands.arguments import UsageError
from engine.commands.terminal import print_message
from engine.core.dataset import LEFT_OUT_PREFIX
from engine.core.files import make_write_error
from engine.core.phrases import format_count
from engine.errors import InputError
from engine.export.output_folder import has_files
from engine.figures.options import PRESETS, SWITCHES, FigureOptions

MAX_LISTED_LEFT_OUT = 5


def get_figure_options(arguments: Namespace) -> FigureOptions | None:
    if arguments.figures == "none":
        return None
    _, size, text_size = PRESETS.get(arguments.preset, ("", None, None))
    size = arguments.figure_size or size
    text_size = text_size if arguments.text_size is None else arguments.text_size
    contents = arguments.title, arguments.tiles, arguments.k_list
    switches = {name: getattr(arguments, f"with_{name}") for name in SWITCHES}
    try:
        return FigureOptions(arguments.figures, arguments.dpi, size, text_size, *contents, **switches)
    except InputError as error:
        raise UsageError(str(error)) from error


def check_folder(folder: Path, force: bool) -> None:
    """Check that the output folder can be used. It is not created, so a failed command leaves no folder."""
    try:
        nearest = next((path for path in (folder, *folder.absolute().parents) if path.exists()), None)
        if nearest is None:
            raise InputError(f"{folder} is on a drive or share that is not there. Choose another place.")
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, not a folder. Choose another place.")
        if not force and has_files(folder):
            raise InputError(
                f"{folder} is not empty. Choose another folder, or add --force to write into it."
            )
        TemporaryFile(dir=nearest).close()  # This fails if the folder cannot be written.
    except OSError as error:
        raise make_write_error(folder, error) from error


def print_notes(notes: Iterable[str], skipped: list[tuple[str, str]]) -> None:
    """Print the notes, then the samples that were left out, and then the files that were skipped."""
    for note in notes:
        print_message(f"Note: {note}")
    left_out = [(file, reason) for file, reason in skipped if reason.startswith(LEFT_OUT_PREFIX)]
    for file, reason in left_out[:MAX_LISTED_LEFT_OUT]:
        print_message(f"  {file}: {reason}")
    if len(left_out) > MAX_LISTED_LEFT_OUT:
        print_message(f"  and {len(left_out) - MAX_LISTED_LEFT_OUT:,} more")
    if skipped := [(file, reason) for file, reason in skipped if not reason.startswith(LEFT_OUT_PREFIX)]:
        print_message(f"Skipped {format_count(len(skipped), 'file')}:")
    for file, reason in skipped:
        print_message(f"  {file}: {reason}")
