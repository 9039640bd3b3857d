"""The command line's grammar. It imports nothing slow, so that `--help` answers at once."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from engine.commands import values
from engine.settings import COLORS, DISTANCES, FITS, LINKAGES, METHODS
from engine.version import __version__

SOURCE = "a folder of images, an image stack, an IDX file, a table, a saved .eigenlens file or example:NAME"
COMMANDS = {
    "analyze": "Analyse a source, and write its tables, model and figures to a folder.",
    "evaluate": "Measure how well the nearest neighbour in component space recognises the classes.",
    "project": "Put new images on the basis of a saved analysis, without refitting.",
}
USAGES = {
    "": "[SOURCE] [settings]",
    "analyze": "analyze SOURCE --out DIR [settings]",
    "evaluate": "evaluate SOURCE --out DIR [settings] [--train-per-class N]",
    "project": "project FILE.eigenlens NEW --out DIR",
}


class UsageError(Exception):
    """A command line that has no meaning, whatever the files hold."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def command_of(words: Sequence[str]) -> str:
    """Empty for the window."""
    return words[0] if words and words[0] in COMMANDS else ""


def parse(words: Sequence[str]) -> argparse.Namespace:
    """A setting that is not given is None."""
    command = command_of(words)
    others = "".join(f"\n       eigenlens {usage}" for name, usage in USAGES.items() if name and not command)
    parser = _Parser(
        f"eigenlens {command}".strip(),
        f"eigenlens {USAGES[command]}{others}",
        COMMANDS.get(command, "Explore the principal components of images. Each command has its own --help."),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"EigenLens {__version__}")
    if command == "project":
        parser.add_argument("source", metavar="FILE.eigenlens", help="the saved analysis")
        parser.add_argument("new", metavar="NEW", help="an image, a folder of them, a stack or a table")
    else:
        parser.add_argument("source", metavar="SOURCE", nargs=None if command else "?", help=SOURCE)
        _settings(parser)
    if command:
        _outputs(parser, command)
    arguments, unknown = parser.parse_known_args(words[1:] if command else words)
    if unknown:
        hint = "" if command else f" (the commands are {', '.join(COMMANDS)})"
        raise UsageError(f"unrecognised arguments: {' '.join(unknown)}{hint}")
    return arguments


def overrides_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of Settings that the command line gives."""
    names = """size color fit background labels classes limit only exclude normalize align region method
    threshold k linkage distance clusters""".split()  # noqa: SIM905
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.assign:
        given["class_edits"] = [tuple(pair) for pair in arguments.assign]
    if arguments.edits:
        from engine.commands.edits import read_edits

        given |= {name: [*items, *given.get(name, ())] for name, items in read_edits(arguments.edits).items()}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}


def _settings(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--size", type=values.size, metavar="auto|native|WxH", help="working size; auto shrinks large images")
    add("--color", choices=COLORS, help="auto (the default) is colour only if some image has colour")
    add("--fit", choices=FITS, help="for images of another shape (default: crop)")
    add("--background", type=values.background, metavar="COLOR", help="behind transparency (default: white)")
    add("--labels", metavar="auto|folder|filename|none|FILE.csv", help="where the classes come from")

    add = parser.add_argument_group("choosing samples; FILE is as in scores.csv").add_argument
    add("--classes", type=values.classes, metavar="A,B", help="only these classes")
    add("--limit", type=values.count, metavar="N", help="only the first N of each class")
    add("--only", action="append", metavar="FILE", help="only this sample (repeatable)")
    add("--exclude", action="append", metavar="FILE", help="leave this sample out (repeatable)")
    add("--assign", action="append", nargs=2, metavar=("FILE", "CLASS"), help="set a class (repeatable)")
    add("--edits", type=values.path, metavar="FILE.json", help="many of the last three, as a report has them")

    add = parser.add_argument_group("preparing").add_argument
    add("--normalize", action="store_true", default=None, help="even out brightness and contrast")
    add("--align", action="store_true", default=None, help="shift the images into register")
    add("--region", type=values.region, metavar="[rect:|ellipse:]X,Y,W,H", help="only these pixels")

    add = parser.add_argument_group("fitting and clustering").add_argument
    add("--method", choices=METHODS, help="(default: pca)")
    add("--threshold", type=values.threshold, metavar="SHARE", help="of the variance to keep (default: 0.8)")
    add("-k", type=values.rank, metavar="N|ROWSxCOLUMNS", help="components to keep, whatever the threshold")
    add("--linkage", choices=LINKAGES, help="(default: ward, or average with --distance columns)")
    add("--distance", choices=DISTANCES, help="columns is for the 2D methods (default: euclidean)")
    add("--clusters", type=values.count, metavar="N", help="(default: the classes, or the tree's widest gap)")


def _outputs(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "--images", type=values.path, metavar="PATH", help="where a saved analysis's source is now"
    )
    add = parser.add_argument_group("output").add_argument
    add("--out", type=values.path, required=True, metavar="DIR", help="the folder to write to")
    add(
        "--force",
        action="store_true",
        help="write into a folder that is not empty, in place of an earlier run",
    )
    add("--figures", choices=("png", "svg", "pdf", "none"), default="png", help="(default: png)")
    add("--dpi", type=values.count, default=300, metavar="N", help="of PNG figures (default: 300)")
    add("--figure-size", type=values.inches, metavar="WxH", help="in inches (default: each figure's own)")
    if command == "evaluate":
        text = "train on the first N of each class (default: the source's own split, else five folds)"
        add("--train-per-class", type=values.count, metavar="N", help=text)
    if command != "analyze":
        return
    add("--findings", action="store_true", help="list outliers, duplicates and suspect labels")
    add("--compare", action="store_true", help="compare the three methods")
    add("--report", action="store_true", help="write a self-contained report.html")
    add("--save", type=values.saved_file, metavar="FILE.eigenlens", help="save the analysis")
    add("--refit", action="store_true", help="fit a saved analysis again, to its source as it is now")

    add = parser.add_argument_group("what the figures show").add_argument
    add("--axes", type=values.axes, metavar="X,Y", help="the scatter's components (default: 1,2)")
    add("--component", type=values.count, metavar="N", help="the histogram's component (default: 1)")
    add("--color-by", metavar="class|cluster|COLUMN", help="COLUMN is split, or one of the labels file")
    add("--select", action="append", metavar="FILE", help="mark and reconstruct this sample (repeatable)")
    add("--thumbnails", action="store_true", default=None, help="draw pictures in the scatter")
    add("--log-scree", action="store_true", default=None, help="a logarithmic scree plot")
