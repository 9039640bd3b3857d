"""The view options, which decide what a view or figure shows. They do not change the fitted analysis.

A view option is declared here and nowhere else. The declaration defines the option's default, its validation,
its key in a saved file, its command-line flag and its keyword in a notebook.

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

# An option's section decides which command accepts the option. The sections "figures" and "tests" both belong
# to the command `analyze`.
OptionSection = Literal["figures", "tests", "evaluate", "project"]
# The value of some options is a name, such as a column's title. `Reference` lists what such a name can refer
# to. `option_values.look_up` looks the name up in the analysis.
Reference = Literal["coloring", "column", "number column", "samples"]
COLUMN_NAME_TYPE = make_text_type("COLUMN")


@dataclass(frozen=True)
class ViewOption:
    """The declaration of one view option."""

    default: Any  # The default value, or a function that returns it.
    kind: ValueType
    help: str = ""  # The help text. If it is empty, the command line does not offer the option.
    flag: str = ""  # The command-line flag, if it differs from the option's name written with hyphens.
    section: OptionSection = "figures"
    # A function that parses the value on the command line. If it is given, it replaces `kind.read`.
    parse: Callable[[str], Any] | None = None
    refers_to: Reference | None = None
    # Whether saved files store the option. If this is a string, the option is stored under that key and not
    # under its own name.
    saved: bool | str = True
    fallback: str = ""  # The value to use if a saved file holds a choice that this release does not know.


def option(default: Any, kind: ValueType, help: str = "", **details: Any) -> Any:
    """Declare a field of View as a view option. Extra keyword arguments are passed to ViewOption."""
    metadata = {"option": ViewOption(default, kind, help, **details)}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


def _empty_selection() -> Selection:
    from engine.analysis.selection import Selection

    return Selection.of(())


@dataclass(frozen=True)
class View:
    """The current value of every view option. Indices count from 0.

    The command line's help lists the options in the order of these fields.
    """

    # A saved file normally has one key per option. That does not suit the scatter's axes, its zoom or the
    # selection, so `engine.saved.view` has special code to store them.
    x: int = option(0, INDEX, saved=False)
    y: int = option(1, INDEX, saved=False)
    # The x and y ranges of the scatter, or None if it is not zoomed.
    scatter_range: tuple[Range, Range] | None = None

    component: int = option(
        0,
        INDEX,
        "that of the histogram, and around which time courses are shown (default: 1)",
        parse=lambda text: read_count(text) - 1,
    )
    # `color_by` is "class", "cluster", or "extra:NAME" for the column NAME.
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
    # If `equal` is true, one unit has the same length on both axes of the scatter.
    equal: bool = option(True, SWITCH, "in the scatter (default: equal)", flag="--equal-scales")
    # Whether to draw lines that project a table's rows on to the first axis. If this is None, the lines are
    # drawn only for a table with two columns and few rows.
    projections: bool | None = option(None, SWITCH, "draw a table's rows on to the first axis", saved=False)
    scree_log: bool = option(False, SWITCH, "a logarithmic scree plot", flag="--log-scree")
    duplicate_threshold: float = option(
        0.85, SIMILARITY, "list duplicates from this similarity; 1 lists only exact copies (default: 0.85)"
    )

    map: bool = option(False, SWITCH)  # Whether the scatter shows the t-SNE map in place of two components.
    tree_range: Range | None = option(None, RANGE)  # The range of leaves that the zoomed dendrogram shows.
    # The range of components that the zoomed scree plot shows.
    scree_range: Range | None = option(None, RANGE)
    # The only class that the image grid shows. An empty string shows all classes.
    grid_class: str = option("", make_text_type("CLASS"))
    # The condition that filters the image grid. It has the same syntax as the setting `where`.
    grid_where: str = option("", make_text_type("COLUMN=VALUE"))
    grid_sort: str = option("mixed", GRID_ORDER, fallback="name")
    # The colour map of the eigenimages. The choice "color" works only for colour images.
    color_map: str = option("auto", one_of(("auto", "puor", "gray", "color")), fallback="auto")
    # The indices of the two table columns that the principal axes plot shows.
    columns: tuple[int, int] = option((0, 1), INDEX_PAIR, saved="table_columns")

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

    # The remaining fields hold temporary state of the window. They are not saved, and they have no
    # command-line option.
    # The component and the column that were clicked in the table of associations.
    association: tuple[int, str] | None = None
    search: str = ""  # The search text. Only samples whose names contain it are shown.
    # The user's chosen point in the scatter. An image is reconstructed from it.
    probe: tuple[float, float] = (0, 0)
    scores: tuple[float, ...] = ()  # The current sample's scores, as the user has edited them.
    pair: tuple[int, int] | None = None  # The two samples of the clicked cell in the distance matrix.
    # The quantity that is kept equal when the methods are compared, such as storage. It is a key of
    # `compare.fitting.CRITERIA`. If it is empty, the comparison shows every criterion in turn.
    basis: str = ""
    confused: tuple[int, int] | None = None  # The cell of the confusion matrix that was clicked.
    new_source: str = ""
    new_sample: int | None = None
    # `with_figure_options` sets the fields below from a figure's options.
    tiles: int | None = None
    ks: tuple[str, ...] = ()
    errors: bool = True
    # A figure can show the selected samples without highlighting them. In that case `selection` is emptied,
    # and this field keeps the original selection.
    unmarked: Selection | None = None

    def with_figure_options(self, options: FigureOptions | None) -> View:
        """Return the view with a figure's options applied."""
        if options is None:
            return self
        view = replace(self, tiles=options.tiles, ks=options.ks, errors=options.errors)
        empty_selection = self.selection.of((), self.selection.current)
        return view if options.marks else replace(view, selection=empty_selection, unmarked=self.selection)

    @property
    def figure_samples(self) -> Array:
        """Return the selected samples for a figure, whether or not the figure marks them."""
        return (self.unmarked or self.selection).samples


VIEW_OPTIONS: dict[str, ViewOption] = {
    view_field.name: view_field.metadata["option"] for view_field in fields(View) if view_field.metadata
}


def read_option(name: str, value: Any) -> Any:
    """Check a value from a notebook or a saved file, and convert it to the type that View uses."""
    declared = VIEW_OPTIONS[name]
    if value is None and declared.default is None:
        return None
    try:
        return declared.kind.read(value)
    except (InputError, TypeError, ValueError) as error:
        raise InputError(f"The option {name} cannot be used: {error}.") from error
