"""What the user has chosen to look at. It decides what a view or figure shows, and no result.

A view option is declared here and nowhere else. Its default, its key in a saved file, its validation, its
command-line option and its keyword in a notebook all follow from the declaration.

The command line reads the declarations for `--help`, so importing this module must not import NumPy.
"""

# ruff: noqa: RUF009  # `option` returns a dataclass field, so no default is shared by mistake.

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal

from engine.core.setting_types import COUNT, FILES, SHARE, SWITCH, ValueType, one_of, read_count
from engine.core.view_option_types import GRID_ORDER, INDEX, INDEX_PAIR, RANGE, SIMILARITY, make_text_type
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.analysis.selection import Selection
    from engine.core.dataset import Array
    from engine.figures.drawing import Range
    from engine.figures.options import FigureOptions

# The part of the command line that has an option. The first two belong to `analyze`.
OptionSection = Literal["figures", "tests", "evaluate", "project"]
# What the user names with an option's value. `option_values.look_up` finds it in the analysis.
Reference = Literal["coloring", "column", "number column", "samples"]
COLUMN_NAME_TYPE = make_text_type("COLUMN")


@dataclass(frozen=True)
class ViewOption:
    default: Any  # or a function that returns the default
    kind: ValueType
    help: str = ""  # empty if the command line has no such option
    flag: str = ""  # on the command line, if it is not the option's name with hyphens
    section: OptionSection = "figures"
    parse: Callable[[str], Any] | None = None  # reads the command line's text, if `kind.read` does not
    refers_to: Reference | None = None
    saved: bool | str = True  # whether a saved file has the option; a text is its key, in place of its name
    fallback: str = ""  # replaces a saved choice that this release does not know


def option(default: Any, kind: ValueType, help: str = "", **details: Any) -> Any:
    """Declare a field of View as a view option. The details are further fields of ViewOption."""
    metadata = {"option": ViewOption(default, kind, help, **details)}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def _empty_selection() -> Selection:
    from engine.analysis.selection import Selection

    return Selection.of(())


@dataclass(frozen=True)
class View:
    """Indices count from 0. The command line's help lists the options in the order of these fields."""

    # The scatter's axes, its zoom and the selection have no single key. `engine.saved.view` stores them.
    x: int = option(0, INDEX, saved=False)
    y: int = option(1, INDEX, saved=False)
    scatter_range: tuple[Range, Range] | None = None  # of x and y, when zoomed

    component: int = option(
        0,
        INDEX,
        "that of the histogram, and around which time courses are shown (default: 1)",
        parse=lambda text: read_count(text) - 1,
    )
    # The value is "class", "cluster", or "extra:NAME" for a column.
    color_by: str = option(
        "class", make_text_type("class|cluster|COLUMN"), "COLUMN is as in samples.csv", refers_to="coloring"
    )
    selection: Selection = option(
        _empty_selection,
        FILES,
        "mark and reconstruct this sample (repeatable)",
        flag="--select",
        refers_to="samples",
        saved=False,
    )
    thumbnails: bool = option(False, SWITCH, "draw pictures in the scatter", saved="scatter_thumbnails")
    ellipses: bool = option(False, SWITCH, "draw each class's mean and its 95% confidence ellipse")
    against: str = option(
        "",
        COLUMN_NAME_TYPE,
        "the numbers that order time courses and paths (default: time)",
        refers_to="number column",
    )
    overlay: str = option(
        "", COLUMN_NAME_TYPE, "draw these numbers behind the time courses", refers_to="number column"
    )
    paths: bool = option(False, SWITCH, "join each class's samples in the scatter")
    # A unit is as long on both axes of the scatter.
    equal: bool = option(True, SWITCH, "in the scatter (default: equal)", flag="--equal-scales")
    # With None, the rows are projected if they are few and the table has two columns.
    projections: bool | None = option(None, SWITCH, "draw a table's rows on to the first axis", saved=False)
    scree_log: bool = option(False, SWITCH, "a logarithmic scree plot", flag="--log-scree")
    duplicate_threshold: float = option(
        0.85, SIMILARITY, "list duplicates from this similarity; 1 lists only exact copies (default: 0.85)"
    )

    map: bool = option(False, SWITCH)  # the scatter shows the t-SNE map in place of two components
    tree_range: Range | None = option(None, RANGE)  # the dendrogram's leaves, when zoomed
    scree_range: Range | None = option(None, RANGE)  # the scree plot's components, when zoomed
    grid_class: str = option("", make_text_type("CLASS"))  # empty for all classes
    grid_where: str = option("", make_text_type("COLUMN=VALUE"))  # as in the setting `where`
    grid_sort: str = option("mixed", GRID_ORDER, fallback="name")
    # The colour map of the eigenimages. Only colour images can use "color".
    color_map: str = option("auto", one_of(("auto", "puor", "gray", "color")), fallback="auto")
    columns: tuple[int, int] = option((0, 1), INDEX_PAIR, saved="table_columns")  # in a table's axes plot

    within: str = option(
        "",
        COLUMN_NAME_TYPE,
        "for the tests: shuffle only within each value of this column",
        section="tests",
        refers_to="column",
    )
    train_per_class: int | None = option(
        None,
        COUNT,
        "train on the first N of each class (default: the source's own split, else five folds)",
        section="evaluate",
        saved=False,
    )
    leave_one_out: bool = option(
        False,
        SWITCH,
        "test each sample in turn, with all the others to train",
        section="evaluate",
        saved=False,
    )
    hold_out: str = option(
        "", COLUMN_NAME_TYPE, "test each value of this column in turn", section="evaluate", saved=False
    )
    false_alarms: float = option(
        0.05,
        SHARE,
        "how often an ordinary sample may be flagged (default: 0.05)",
        section="project",
        saved=False,
    )

    # The remaining fields are passing states of the window. They are not saved and have no option.
    association: tuple[int, str] | None = None  # the component and the column that were clicked
    search: str = ""  # a part of the names to show
    probe: tuple[float, float] = (0, 0)
    scores: tuple[float, ...] = ()  # as the current sample's have been edited
    pair: tuple[int, int] | None = None  # the samples whose distance was clicked
    basis: str = ""  # what the comparison holds equal; empty for each in turn
    confused: tuple[int, int] | None = None  # the cell of the confusion matrix that was clicked
    new_source: str = ""
    new_sample: int | None = None
    # These come from a figure's options.
    tiles: int | None = None
    ks: tuple[str, ...] = ()
    errors: bool = True
    unmarked: Selection | None = None  # the selection, if it is to choose samples but not be marked

    def with_figure_options(self, options: FigureOptions | None) -> View:
        if options is None:
            return self
        view = replace(self, tiles=options.tiles, ks=options.ks, errors=options.errors)
        none = self.selection.of((), self.selection.current)
        return view if options.marks else replace(view, selection=none, unmarked=self.selection)

    @property
    def figure_samples(self) -> Array:
        """The samples that a figure is to show."""
        return (self.unmarked or self.selection).samples


VIEW_OPTIONS: dict[str, ViewOption] = {
    one.name: one.metadata["option"] for one in fields(View) if one.metadata
}


def read_option(name: str, value: Any) -> Any:
    """Check a value from a notebook or a saved file, and return it in the form that View holds."""
    declared = VIEW_OPTIONS[name]
    if value is None and declared.default is None:
        return None
    try:
        return declared.kind.read(value)
    except (InputError, TypeError, ValueError) as error:
        raise InputError(f"The option {name} cannot be used: {error}.") from error
