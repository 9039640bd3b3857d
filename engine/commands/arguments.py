"""Parse the command line. This module imports nothing slow, so that `--help` answers at once."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from engine.analysis.options import VIEW_OPTIONS, OptionSection
from engine.core import setting_types
from engine.core.catalog import OPTIONAL_OUTPUTS, WRITABLE_SAMPLES
from engine.core.paths import expand_user_path
from engine.errors import InputError
from engine.figures.options import FORMATS, PRESETS, SWITCHES
from engine.settings import SAVED_SUFFIX, SETTINGS, STAGES, option_for
from engine.version import __version__

SOURCE_HELP = (
    "a folder or ZIP of images, a stack, video, array or table, a saved .eigenlens file or example:NAME"
)
COMMANDS = {
    "analyze": "Analyse a source, and write its tables, model and figures to a folder.",
    "evaluate": "Measure how well the nearest neighbour in component space recognises the classes.",
    "project": "Put new images on the basis of a saved analysis, without refitting.",
    "network": "Show, download or install the network's weights, or clear its cache.",
}
# The headings in `--help`. A heading can cover the settings of several pipeline stages. Its key is the first
# of those stages.
HELP_GROUPS = {
    "read": "reading",
    "find": "finding objects",
    "label": "classes and columns",
    "subset": "choosing samples; FILE is as in scores.csv",
    "prepare": "preparing",
    "fit": "fitting and clustering",
    "show": "showing",
}
USAGES = {
    "": "[SOURCE] [settings]",
    "analyze": "analyze SOURCE --out DIR [settings]",
    "evaluate": "evaluate SOURCE --out DIR [settings] [--train-per-class N]",
    "project": "project FILE.eigenlens NEW --out DIR",
    "network": "network [--download | --weights DIR] [--clear-cache]",
}


class UsageError(Exception):
    """An error in the command line itself, not in the files that it names."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def get_command(words: Sequence[str]) -> str:
    """Return the command named on the command line. An empty string means that the window should open."""
    return words[0] if words and words[0] in COMMANDS else ""


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Parse the words of a command line. A setting that is not given is None in the result."""
    command = get_command(words)
    others = "".join(f"\n       eigenlens {usage}" for name, usage in USAGES.items() if name and not command)
    parser = _Parser(
        f"eigenlens {command}".strip(),
        f"eigenlens {USAGES[command]}{others}",
        COMMANDS.get(command, "Explore the principal components of images. Each command has its own --help."),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"EigenLens {__version__}")
    if command:
        text = "take the network's weights from this folder, in place of the download"
        parser.add_argument("--weights", type=_parse_path, metavar="DIR", help=text)
    if command == "network":
        parser.add_argument("--download", action="store_true", help="download the weights (88 MB)")
        parser.add_argument("--clear-cache", action="store_true", help="forget the vectors of all images")
    elif command == "project":
        parser.add_argument("source", metavar="FILE.eigenlens", help="the saved analysis")
        parser.add_argument("new", metavar="NEW", help="an image, a folder of them, a stack or a table")
    else:
        parser.add_argument("source", metavar="SOURCE", nargs=None if command else "?", help=SOURCE_HELP)
        _add_settings(parser)
    if command not in ("", "network"):
        _add_output_options(parser, command)
    arguments, unknown = parser.parse_known_args(words[1:] if command else words)
    if unknown:
        hint = "" if command else f" (the commands are {', '.join(COMMANDS)})"
        raise UsageError(f"unrecognised arguments: {' '.join(unknown)}{hint}")
    return arguments


def get_overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the fields of Settings that the command line gives."""
    options = (name for name, declared in SETTINGS.items() if declared.help)
    given = {name: value for name in options if (value := getattr(arguments, name)) is not None}
    if arguments.assign:
        given["class_edits"] = [tuple(pair) for pair in arguments.assign]
    if arguments.edits:
        from engine.commands.edits import read_edits

        given |= {name: [*items, *given.get(name, ())] for name, items in read_edits(arguments.edits).items()}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}


def get_view_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the fields of View that the command line gives. An empty text counts as not given."""
    values = {
        name: getattr(arguments, name, None) for name, declared in VIEW_OPTIONS.items() if declared.help
    }
    return {name: value for name, value in values.items() if value not in (None, "")}


def _as_argument_type(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """Wrap `read` to raise ArgumentTypeError instead of InputError, so that argparse shows the message."""

    def typed(text: str) -> Any:
        try:
            return read(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return typed


@_as_argument_type
def _parse_path(text: str) -> Path:
    if not text:  # An unset shell variable gives an empty path, which would mean the current folder.
        raise setting_types.make_value_error(text, "a path")
    return expand_user_path(text)


@_as_argument_type
def _parse_saved_path(text: str) -> Path:
    if not text.lower().endswith(SAVED_SUFFIX):
        raise setting_types.make_value_error(text, f"a name that ends in {SAVED_SUFFIX}")
    return expand_user_path(text)


def _add_settings(parser: argparse.ArgumentParser) -> None:
    groups = {stage: parser.add_argument_group(title) for stage, title in HELP_GROUPS.items()}
    for name, declared in SETTINGS.items():
        kind = declared.kind
        default = f" (default: {declared.default})" if declared.default else ""
        keywords: dict[str, Any] = {"type": _as_argument_type(kind.read), "metavar": kind.metavar}
        if kind is setting_types.SWITCH:
            keywords = {"action": "store_true", "default": None}
        elif kind.repeated:
            keywords |= {"action": "extend"}
        elif kind.choices:
            keywords = {"choices": kind.choices}
        group = [groups[stage] for stage in STAGES[: STAGES.index(declared.stage) + 1] if stage in groups][-1]
        if declared.help:
            group.add_argument(option_for(name), help=declared.help + default, **keywords)
    add = groups["subset"].add_argument
    add("--assign", action="append", nargs=2, metavar=("FILE", "CLASS"), help="set a class (repeatable)")
    add("--edits", type=_parse_path, metavar="FILE.json", help="many of the last three, as a report has them")


def _add_view_options(add: Callable[..., object], section: OptionSection) -> None:
    """Add the view options of one section. Pass the `add_argument` method of an argparse group as `add`."""
    for name, declared in VIEW_OPTIONS.items():
        if not declared.help or declared.section != section:
            continue
        kind = declared.kind
        keywords: dict[str, Any]
        if kind is setting_types.SWITCH:
            # Only a switch that can be on by default needs a --no- form.
            keywords = {
                "action": "store_true" if declared.default is False else argparse.BooleanOptionalAction
            }
        elif kind.choices:
            keywords = {"choices": kind.choices}
        else:
            action = "extend" if kind.repeated else "store"
            keywords = {
                "action": action,
                "type": _as_argument_type(declared.parse or kind.read),
                "metavar": kind.metavar,
            }
        text = declared.help.replace("%", "%%")  # argparse uses the help as a format string.
        add(declared.flag or option_for(name), dest=name, default=None, help=text, **keywords)


def _add_figure_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the figures' files").add_argument
    add("--figures", choices=(*FORMATS, "none"), default="png", help="(default: png)")
    add(
        "--dpi",
        type=_as_argument_type(setting_types.read_count),
        default=300,
        metavar="N",
        help="of PNG figures (default: 300)",
    )
    add("--preset", choices=PRESETS, help="the size and the text of a journal's column, a page or a slide")
    add(
        "--figure-size",
        type=_as_argument_type(setting_types.read_inches),
        metavar="WxH",
        help="in inches (default: each figure's own)",
    )
    add("--text-size", type=float, metavar="POINTS", help="of all text, 6 or more (default: by the size)")
    add("--title", metavar="TEXT", help="print this above each figure")
    add(
        "--titles",
        dest="title",
        action="store_const",
        const="",
        help="print each figure's own title above it",
    )
    add(
        "--tiles",
        type=_as_argument_type(setting_types.read_count),
        metavar="N",
        help="how many images, components or terms to show",
    )
    add(
        "--k-list",
        type=_as_argument_type(setting_types.read_k_list),
        default=(),
        metavar="1,3,all",
        help="rebuild images at each of these k",
    )
    for name, what in SWITCHES.items():
        add(f"--no-{name}", dest=f"with_{name}", action="store_false", help=f"leave out {what}")


def _add_output_options(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "--images", type=_parse_path, metavar="PATH", help="where a saved analysis's source is now"
    )
    add = parser.add_argument_group("output").add_argument
    add("--out", type=_parse_path, required=True, metavar="DIR", help="the folder to write to")
    add(
        "--force",
        action="store_true",
        help="write into a folder that is not empty, in place of an earlier run",
    )
    _add_figure_options(parser)
    if command == "evaluate":
        held_out = parser.add_argument_group("what is held out").add_mutually_exclusive_group()
        _add_view_options(held_out.add_argument, "evaluate")
    if command == "project":
        _add_view_options(add, "project")
    if command != "analyze":
        return
    for name, extra in OPTIONAL_OUTPUTS.items():
        add(f"--{name}", action="store_true", help=f"add {extra.help}")
    add(
        "--write",
        action="append",
        choices=WRITABLE_SAMPLES,
        default=[],
        help="write these images too (repeatable)",
    )
    _add_view_options(add, "tests")
    add("--report", action="store_true", help="write a self-contained report.html")
    add("--save", type=_parse_saved_path, metavar="FILE.eigenlens", help="save the analysis")
    add("--refit", action="store_true", help="fit a saved analysis again, to its source as it is now")

    add = parser.add_argument_group("what the figures show").add_argument
    add(
        "--draw",
        action="append",
        metavar="NAME",
        help="only this figure, or any of the window's (repeatable)",
    )
    add(
        "--axes",
        type=_as_argument_type(setting_types.read_axis_pair),
        metavar="X,Y",
        help="the scatter's components (default: 1,2)",
    )
    _add_view_options(add, "figures")
