"""Permutation tests of the association between each leading component and each metadata column."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import (
    SCATTER_SIZE,
    choose_coloring,
    informative_columns,
    selected_entry,
)
from engine.analysis.statistics.study_design import StudyDesign, explain_untestable_method, make_study_design
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array, Column, format_number_or_date
from engine.core.outputs import Heading, ReportPart
from engine.core.phrases import format_count, format_list
from engine.core.progress import BLOCK_VALUES, Progress, silent
from engine.figures import drawing as d
from engine.figures.color_maps import apply_color_map
from engine.figures.drawing import join_sentences, padded_range
from engine.methods.permutation import (
    PERMUTATIONS,
    SIGNIFICANCE_LEVEL,
    format_p_value,
    has_too_few_permutations,
    p_value,
)
from engine.pipeline.result import Analysis

MAX_TESTED_COMPONENTS = 10
# All metadata columns together may use at most this many regression terms. Each category needs one term.
MAX_REGRESSION_TERMS = 400
STAGE = "Testing the columns"


@dataclass(frozen=True, eq=False)
class Associations:
    """The results of the tests. Each array has the shape (columns, components)."""

    titles: tuple[str, ...] = ()  # The titles of the tested columns.
    # The measure of effect for each column: "|r|" for numbers and dates, or the correlation ratio "η" for
    # categories.
    measures: tuple[str, ...] = ()
    effects: Array = field(default_factory=lambda: np.empty((0, 0)))  # The effect sizes, from 0 to 1.
    # The p-values, corrected for the number of tests.
    p: Array = field(default_factory=lambda: np.empty((0, 0)))
    uncorrected: Array = field(default_factory=lambda: np.empty((0, 0)))
    design: StudyDesign | None = None
    untested: tuple[str, ...] = ()  # The titles of the columns that could not be tested.
    reason: str = ""  # The reason why nothing was tested, or "" if there are results.


def find_testable_columns(analysis: Analysis) -> dict[str, Column]:
    """Return the columns to test, with a value for each of the N samples.

    A table's own feature columns are left out, because the components are computed from them.
    """
    columns = {"class": analysis.classes} if analysis.has_classes else {}
    for title in informative_columns(analysis):
        if title in analysis.columns and title not in columns:
            columns[title] = analysis.columns[title]
    # If two columns hold the same information, only the first is tested.
    distinct = dict[bytes, str]()
    for title, column in columns.items():
        distinct.setdefault(_column_signature(column), title)
    return {title: columns[title] for title in distinct.values()}


def _column_signature(column: Column) -> bytes:
    """Return a key that identifies a column's content. Renaming its categories does not change the key."""
    if column.numbers is not None:
        return column.numbers.tobytes()
    _, firsts, inverse = np.unique(column.codes, return_index=True, return_inverse=True)
    return bytes(np.where(column.codes < 0, -1, firsts[inverse]).tobytes())


def _build_regression_terms(column: Column) -> Array | None:
    """Return the design matrix for a metadata column, or None if it has too few values for a test.

    The matrix has shape (n, 1 + t). Its first column marks the samples that have a value. Its other t columns
    are orthonormal. They are a basis for the regression on the metadata's numbers or categories, including
    the intercept.
    """
    has_value = column.codes >= 0 if column.numbers is None else ~np.isnan(column.numbers)
    if column.numbers is None:
        terms = (column.codes[:, None] == np.unique(column.codes[has_value])).astype(float)
    else:
        centred = np.where(
            has_value, column.numbers - (column.numbers[has_value].mean() if has_value.any() else 0), 0
        )
        terms = np.c_[has_value, centred / (np.abs(centred).max() or 1)]
    lengths = np.linalg.norm(terms, axis=0)
    if np.count_nonzero(lengths) < 2 or has_value.sum() < terms.shape[1] + 2:
        return None
    return np.asarray(np.c_[has_value, terms / lengths])


def _cannot_be_significant(column: Column, design: StudyDesign) -> bool:
    """Tell whether the column has so few distinct permutations that no result can be significant."""
    values = column.codes if column.numbers is None else column.numbers
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return design.scheme.cannot_change(codes) or (column.numbers is None and has_too_few_permutations(sizes))


def find_associations(analysis: Analysis, within: str = "", progress: Progress = silent) -> Associations:
    """Test each leading component against each column.

    If `within` names a column, only samples with the same value in that column are shuffled together.
    """
    nothing = Associations(
        reason="These samples have no class or other descriptive column for a component to follow."
    )
    if analysis.method.needs_classes:
        return Associations(reason=explain_untestable_method(analysis))
    if not (columns := find_testable_columns(analysis)):
        return nothing
    design = make_study_design(analysis, np.arange(len(analysis)), within, progress)
    terms = dict[str, Array]()
    untested = []
    for title, full_column in columns.items():
        column = full_column.take(design.samples)
        if title == within or (column_terms := _build_regression_terms(column)) is None:
            continue
        has_too_many_terms = (
            sum(block.shape[1] for block in terms.values()) + column_terms.shape[1] > MAX_REGRESSION_TERMS
        )
        if has_too_many_terms or _cannot_be_significant(column, design):
            untested.append(title)
        else:
            terms[title] = column_terms
    if not terms:
        return Associations(reason=f"{_describe_untested(untested)}.") if untested else nothing
    count = min(max(analysis.k[-1], 2), MAX_TESTED_COMPONENTS, analysis.coordinates.count)
    scores = analysis.coordinates.points[design.samples, :count]
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), np.finfo(float).tiny)
    matrix = np.hstack(list(terms.values())).T
    starts = np.cumsum([0, *(block.shape[1] for block in terms.values())])[:-1]
    sizes = matrix[starts].sum(axis=1)[:, None]

    def compute_effects(orders: Array) -> Array:
        """Return the effect sizes (b, columns, components) for b permutations of the samples."""
        shuffled = scores[orders.T].reshape(len(scores), -1)
        sums = np.square(matrix @ shuffled)
        constant_squares = sums[starts] / sizes
        explained = np.add.reduceat(sums, starts) - sums[starts] - constant_squares
        total = matrix[starts] @ np.square(shuffled) - constant_squares
        shares = np.divide(explained, total, out=np.zeros_like(total), where=total > 1e-9)
        return np.asarray(np.sqrt(shares.clip(0, 1)).reshape(len(terms), len(orders), -1).swapaxes(0, 1))

    effect_blocks = [compute_effects(np.arange(len(scores))[None])]
    for orders in design.scheme.generate_permutations(PERMUTATIONS, BLOCK_VALUES // 2 // scores.size):
        progress(STAGE, sum(map(len, effect_blocks)), PERMUTATIONS)
        effect_blocks.append(compute_effects(orders))
    # This is Westfall and Young's step-down correction. Each observed effect forms a group with all weaker
    # effects. It is then compared with the largest effect of that group in each permutation.
    all_effects = np.concatenate(effect_blocks).reshape(-1, len(terms) * count)
    standardised = (all_effects - all_effects.mean(axis=0)) / np.maximum(all_effects.std(axis=0), 1e-9)
    order = np.argsort(standardised[0], kind="stable")
    p = np.empty(all_effects.shape[1])
    raw = p_value(standardised[0, order], np.maximum.accumulate(standardised[1:, order], axis=1))
    p[order] = np.maximum.accumulate(raw[::-1])[::-1]
    measures = tuple("η" if columns[title].numbers is None else "|r|" for title in terms)
    uncorrected = p_value(all_effects[0], all_effects[1:]).reshape(-1, count)
    corrected = np.maximum(p.reshape(-1, count), uncorrected)
    return Associations(
        tuple(terms), measures, effect_blocks[0][0], corrected, uncorrected, design, tuple(untested)
    )


TOOL = Tool(
    lambda analysis, view, progress: find_associations(analysis, view.within, progress),
    lambda analysis, view: (
        analysis.coordinates,
        analysis.k,
        analysis.classes,
        analysis.labels,
        analysis.settings.ignore_column,
        view.within,
    ),
    "Testing the columns…",
    lambda found: found.reason,
    name="associations",
)


def format_association(found: Associations, column: int, axis: int) -> str:
    p_text = format_p_value(found.p[column, axis])
    return f"{found.measures[column]} = {found.effects[column, axis]:.2f}, {p_text}"


def _format_with_uncorrected(found: Associations, column: int, axis: int) -> str:
    uncorrected = format_p_value(found.uncorrected[column, axis])
    return f"{format_association(found, column, axis)} after correction ({uncorrected} before it)"


def _describe_untested(titles: Sequence[str]) -> str:
    return f"Not tested, for too many values or too few ways to shuffle them: {format_list(titles)}"


def describe_association_test(found: Associations) -> str:
    """Return the sentences that explain how the p-values were computed."""
    assert found.design is not None
    untested = _describe_untested(found.untested) if found.untested else ""
    tests = format_count(found.p.size, "test")
    corrected = (
        f"The p-values are from {found.design.shuffles_text}, corrected for all {tests} (Westfall–Young)"
    )
    return join_sentences(corrected, *found.design.notes, untested)


@TOOL.figure("associations", "What the components follow")
def associations_figure(analysis: Analysis, view: View, found: Associations) -> d.Drawing:
    rows, count = found.effects.shape
    significant = found.p <= SIGNIFICANCE_LEVEL
    image = apply_color_map(found.effects, 0, 1, "blues")
    image[~significant] = apply_color_map(found.effects[~significant], 2.5, 0, "gray")
    numbers = d.Counts(
        np.rint(100 * found.effects).astype(int).astype(str), significant & (found.effects > 0.6)
    )
    x = d.Axis(
        "", (0, count), names=tuple((index + 0.5, analysis.coordinates.name(index)) for index in range(count))
    )
    y = d.Axis(
        "",
        (rows, 0),
        names=tuple((index + 0.5, title) for index, title in enumerate(found.titles)),
        all_names_or_none=True,
    )
    key = "Effects are in hundredths. Blue cells pass the 5% level, and grey ones could be chance"
    return d.Drawing.of(
        d.Plot((d.Raster(image, (0, count), (rows, 0), True), numbers), x, y),
        None,
        (max(3.4, 1.8 + 0.42 * count), float(np.clip(0.8 + 0.24 * rows, 2.2, 8))),
        color_bar=d.ColorBar("blues", 0, 1, "Effect: |r| or η", on_paper=True),
        note=join_sentences(key, describe_association_test(found)),
    )


def choose_cell(view: View, found: Associations) -> tuple[int, int]:
    """Return the indices of the clicked column and component. By default, choose the clearest effect."""
    if view.association and view.association[1] in found.titles and view.association[0] < found.p.shape[1]:
        return found.titles.index(view.association[1]), view.association[0]
    column, axis = np.unravel_index(np.lexsort((-found.effects.ravel(), found.p.ravel()))[0], found.p.shape)
    return int(column), int(axis)


def _strip_plot_positions(column: Column) -> tuple[Array, Array]:
    """Return the codes of the non-empty categories, and each sample's x position in the strip plot.

    The positions include random jitter, and have shape (N,).
    """
    used = np.roll(column.sizes, 1) > 0
    x = np.random.default_rng(0).random(len(column.codes), np.float32)
    x *= 0.5
    x += np.roll(np.cumsum(used, dtype=np.float32) - 1.25, -1).take(column.codes)
    return np.flatnonzero(used) - 1, x


@TOOL.figure("association", "A component against a column")
def association_figure(analysis: Analysis, view: View, found: Associations) -> d.Drawing:
    column_index, axis = choose_cell(view, found)
    title = found.titles[column_index]
    colors = choose_coloring(analysis, view.color_by)
    column = analysis.classes if title == "class" and analysis.has_classes else analysis.columns[title]
    if column.numbers is None:
        present, x = analysis.cached_call("strip plot positions", _strip_plot_positions, column)
        names = tuple(
            (float(position), (*column.names, "(none)")[code]) for position, code in enumerate(present)
        )
        x_axis = d.Axis(title, (-0.6, len(present) - 0.4), names=names)
    else:
        x = column.numbers
        x_axis = d.Axis(title, padded_range(x[~np.isnan(x)]))
        days = np.linspace(np.nanmin(x), np.nanmax(x), 4).tolist() if column.is_date else ()
        x_axis = replace(x_axis, names=tuple((day, format_number_or_date(day, True)[:10]) for day in days))
        assert x_axis.range is not None
        # Samples without a value are moved outside the visible range.
        x = np.nan_to_num(x, nan=2 * x_axis.range[0] - x_axis.range[1])
    scores = analysis.coordinates.column(axis)
    plot = d.Plot(
        colors.points(x, scores, view), x_axis, d.Axis(analysis.coordinates.label(axis), padded_range(scores))
    )
    note = join_sentences(
        _format_with_uncorrected(found, column_index, axis),
        "This could be chance" if found.p[column_index, axis] > SIGNIFICANCE_LEVEL else "",
        colors.note,
    )
    return d.Drawing.of(plot, colors.legend(*selected_entry(view), symbols=True), SCATTER_SIZE, note=note)


@TOOL.table("associations", "component,column,effect,p")
def associations_table(analysis: Analysis, view: View, found: Associations) -> TableColumns:
    count = found.p.shape[1]
    return (
        np.repeat(np.arange(1, count + 1), len(found.titles)),
        [*found.titles] * count,
        found.effects.T.ravel(),
        found.p.T.ravel(),
    )


@TOOL.report_section
def report(analysis: Analysis, view: View, found: Associations) -> list[ReportPart]:
    if found.reason:
        return [Heading("Components and columns"), found.reason]
    lines = []
    for axis in range(found.p.shape[1]):
        significant = [
            index
            for index in np.argsort(-found.effects[:, axis]).tolist()
            if found.p[index, axis] <= SIGNIFICANCE_LEVEL
        ]
        if significant:
            named = [
                f"{found.titles[index]} ({format_association(found, index, axis)})" for index in significant
            ]
            listing = format_list(named, 3, str)
            lines.append(f"{analysis.coordinates.name(axis)} followed {listing}.")
    index, axis = choose_cell(View(), found)
    first = format_count(found.p.shape[1], "component")
    name = analysis.coordinates.name(axis)
    no_effect_text = (
        f"None of the first {first} was shown to follow a column at the 5% level. "
        f"The closest was {name} with {found.titles[index]}: {_format_with_uncorrected(found, index, axis)}."
    )
    return [
        Heading("Components and columns"),
        " ".join([*(lines or [no_effect_text]), describe_association_test(found)]),
    ]
