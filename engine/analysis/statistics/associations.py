"""What each leading component follows: its association with every column, against shuffles."""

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

MAX_TESTED_COMPONENTS, MAX_REGRESSION_TERMS = 10, 400
STAGE = "Testing the columns"


@dataclass(frozen=True, eq=False)
class Associations:
    titles: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()  # "|r|" for numbers and dates, or the correlation ratio "η" for categories
    effects: Array = field(default_factory=lambda: np.empty((0, 0)))  # (columns, components) from 0 to 1
    p: Array = field(default_factory=lambda: np.empty((0, 0)))  # corrected for them all
    uncorrected: Array = field(default_factory=lambda: np.empty((0, 0)))
    design: StudyDesign | None = None
    untested: tuple[str, ...] = ()  # columns
    reason: str = ""


def find_testable_columns(analysis: Analysis) -> dict[str, Column]:
    """For the N samples. A table's own features follow its components by construction."""
    columns = {"class": analysis.classes} if analysis.has_classes else {}
    for title in informative_columns(analysis):
        if title in analysis.columns and title not in columns:
            columns[title] = analysis.columns[title]
    # A column that repeats another is no further test.
    distinct = dict[bytes, str]()
    for title, one in columns.items():
        distinct.setdefault(_column_signature(one), title)
    return {title: columns[title] for title in distinct.values()}


def _column_signature(column: Column) -> bytes:
    """The same for columns that differ only in their values' names."""
    if column.numbers is not None:
        return column.numbers.tobytes()
    _, firsts, places = np.unique(column.codes, return_index=True, return_inverse=True)
    return bytes(np.where(column.codes < 0, -1, firsts[places]).tobytes())


def _build_regression_terms(column: Column) -> Array | None:
    """(n, 1 + t): which samples have a value, then orthonormal terms that span the column and a constant."""
    known = column.codes >= 0 if column.numbers is None else ~np.isnan(column.numbers)
    if column.numbers is None:
        terms = (column.codes[:, None] == np.unique(column.codes[known])).astype(float)
    else:
        centred = np.where(known, column.numbers - (column.numbers[known].mean() if known.any() else 0), 0)
        terms = np.c_[known, centred / (np.abs(centred).max() or 1)]
    lengths = np.linalg.norm(terms, axis=0)
    if np.count_nonzero(lengths) < 2 or known.sum() < terms.shape[1] + 2:
        return None
    return np.asarray(np.c_[known, terms / lengths])


def _cannot_be_significant(column: Column, design: StudyDesign) -> bool:
    """Whether the shuffles change it too little."""
    values = column.codes if column.numbers is None else column.numbers
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return design.scheme.cannot_change(codes) or (column.numbers is None and has_too_few_permutations(sizes))


def find_associations(analysis: Analysis, within: str = "", progress: Progress = silent) -> Associations:
    nothing = Associations(
        reason="These samples have no class or other descriptive column for a component to follow."
    )
    if analysis.method.needs_classes:
        return Associations(reason=explain_untestable_method(analysis))
    if not (columns := find_testable_columns(analysis)):
        return nothing
    design = make_study_design(analysis, np.arange(len(analysis)), within, progress)
    terms, untested = dict[str, Array](), []
    for title, whole in columns.items():
        column = whole.take(design.samples)
        if title == within or (own := _build_regression_terms(column)) is None:
            continue
        full = sum(one.shape[1] for one in terms.values()) + own.shape[1] > MAX_REGRESSION_TERMS
        if full or _cannot_be_significant(column, design):
            untested.append(title)
        else:
            terms[title] = own
    if not terms:
        return Associations(reason=f"{_describe_untested(untested)}.") if untested else nothing
    count = min(max(analysis.k[-1], 2), MAX_TESTED_COMPONENTS, analysis.coordinates.count)
    scores = analysis.coordinates.points[design.samples, :count]
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), np.finfo(float).tiny)
    matrix, starts = (
        np.hstack(list(terms.values())).T,
        np.cumsum([0, *(one.shape[1] for one in terms.values())])[:-1],
    )
    sizes = matrix[starts].sum(axis=1)[:, None]

    def effects(orders: Array) -> Array:
        """(b, columns, components)."""
        moved = scores[orders.T].reshape(len(scores), -1)
        sums = np.square(matrix @ moved)
        level = sums[starts] / sizes
        explained = np.add.reduceat(sums, starts) - sums[starts] - level
        total = matrix[starts] @ np.square(moved) - level
        shares = np.divide(explained, total, out=np.zeros_like(total), where=total > 1e-9)
        return np.asarray(np.sqrt(shares.clip(0, 1)).reshape(len(terms), len(orders), -1).swapaxes(0, 1))

    found = [effects(np.arange(len(scores))[None])]
    for orders in design.scheme.generate_permutations(PERMUTATIONS, BLOCK_VALUES // 2 // scores.size):
        progress(STAGE, sum(map(len, found)), PERMUTATIONS)
        found.append(effects(orders))
    # Westfall and Young's step-down: each against the largest, in every shuffle, of those that are no
    # stronger.
    every = np.concatenate(found).reshape(-1, len(terms) * count)
    standard = (every - every.mean(axis=0)) / np.maximum(every.std(axis=0), 1e-9)
    order, p = np.argsort(standard[0], kind="stable"), np.empty(every.shape[1])
    raw = p_value(standard[0, order], np.maximum.accumulate(standard[1:, order], axis=1))
    p[order] = np.maximum.accumulate(raw[::-1])[::-1]
    measures = tuple("η" if columns[title].numbers is None else "|r|" for title in terms)
    alone = p_value(every[0], every[1:]).reshape(-1, count)
    corrected = np.maximum(p.reshape(-1, count), alone)
    return Associations(tuple(terms), measures, found[0][0], corrected, alone, design, tuple(untested))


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
    return f"{found.measures[column]} = {found.effects[column, axis]:.2f}, {format_p_value(found.p[column, axis])}"


def _format_with_uncorrected(found: Associations, column: int, axis: int) -> str:
    alone = format_p_value(found.uncorrected[column, axis])
    return f"{format_association(found, column, axis)} after correction ({alone} before it)"


def _describe_untested(titles: Sequence[str]) -> str:
    return f"Not tested, for too many values or too few ways to shuffle them: {format_list(titles)}"


def describe_association_test(found: Associations) -> str:
    assert found.design is not None
    untested = _describe_untested(found.untested) * bool(found.untested)
    tests = format_count(found.p.size, "test")
    corrected = (
        f"The p-values are from {found.design.shuffles_text}, corrected for all {tests} (Westfall–Young)"
    )
    return join_sentences(corrected, *found.design.notes, untested)


@TOOL.figure("associations", "What the components follow")
def associations_figure(analysis: Analysis, view: View, found: Associations) -> d.Drawing:
    (rows, count), passing = found.effects.shape, found.p <= SIGNIFICANCE_LEVEL
    picture = apply_color_map(found.effects, 0, 1, "blues")
    picture[~passing] = apply_color_map(found.effects[~passing], 2.5, 0, "gray")
    numbers = d.Counts(np.rint(100 * found.effects).astype(int).astype(str), passing & (found.effects > 0.6))
    x = d.Axis("", (0, count), names=tuple((at + 0.5, analysis.coordinates.name(at)) for at in range(count)))
    y = d.Axis(
        "",
        (rows, 0),
        names=tuple((at + 0.5, title) for at, title in enumerate(found.titles)),
        all_names_or_none=True,
    )
    key = "Effects are in hundredths. Blue cells pass the 5% level, and grey ones could be chance"
    return d.Drawing.of(
        d.Plot((d.Raster(picture, (0, count), (rows, 0), True), numbers), x, y),
        None,
        (max(3.4, 1.8 + 0.42 * count), float(np.clip(0.8 + 0.24 * rows, 2.2, 8))),
        color_bar=d.ColorBar("blues", 0, 1, "Effect: |r| or η", on_paper=True),
        note=join_sentences(key, describe_association_test(found)),
    )


def choose_cell(view: View, found: Associations) -> tuple[int, int]:
    """The column and the component that were clicked, or else the clearest."""
    if view.association and view.association[1] in found.titles and view.association[0] < found.p.shape[1]:
        return found.titles.index(view.association[1]), view.association[0]
    column, axis = np.unravel_index(np.lexsort((-found.effects.ravel(), found.p.ravel()))[0], found.p.shape)
    return int(column), int(axis)


def _strip_plot_positions(column: Column) -> tuple[Array, Array]:
    """The codes that have a sample, and each sample's place (N,) near that of its own."""
    used = np.roll(column.sizes, 1) > 0
    x = np.random.default_rng(0).random(len(column.codes), np.float32)
    x *= 0.5
    x += np.roll(np.cumsum(used, dtype=np.float32) - 1.25, -1).take(column.codes)
    return np.flatnonzero(used) - 1, x


@TOOL.figure("association", "A component against a column")
def association_figure(analysis: Analysis, view: View, found: Associations) -> d.Drawing:
    at, axis = choose_cell(view, found)
    title, colors = found.titles[at], choose_coloring(analysis, view.color_by)
    column = analysis.classes if title == "class" and analysis.has_classes else analysis.columns[title]
    if column.numbers is None:
        present, x = analysis.cached_call("strip plot positions", _strip_plot_positions, column)
        names = tuple((float(place), (*column.names, "(none)")[code]) for place, code in enumerate(present))
        across = d.Axis(title, (-0.6, len(present) - 0.4), names=names)
    else:
        x = column.numbers
        across = d.Axis(title, padded_range(x[~np.isnan(x)]))
        days = np.linspace(np.nanmin(x), np.nanmax(x), 4).tolist() if column.is_date else ()
        across = replace(across, names=tuple((day, format_number_or_date(day, True)[:10]) for day in days))
        assert across.range is not None
        x = np.nan_to_num(x, nan=2 * across.range[0] - across.range[1])  # out of sight
    scores = analysis.coordinates.column(axis)
    plot = d.Plot(
        colors.points(x, scores, view), across, d.Axis(analysis.coordinates.label(axis), padded_range(scores))
    )
    note = join_sentences(
        _format_with_uncorrected(found, at, axis),
        "This could be chance" * bool(found.p[at, axis] > SIGNIFICANCE_LEVEL),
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
        passing = [
            at
            for at in np.argsort(-found.effects[:, axis]).tolist()
            if found.p[at, axis] <= SIGNIFICANCE_LEVEL
        ]
        if passing:
            named = [f"{found.titles[at]} ({format_association(found, at, axis)})" for at in passing]
            some = format_list(named, 3, str)
            lines.append(f"{analysis.coordinates.name(axis)} followed {some}.")
    at, axis = choose_cell(View(), found)
    first, name = format_count(found.p.shape[1], "component"), analysis.coordinates.name(axis)
    none = (
        f"None of the first {first} was shown to follow a column at the 5% level. "
        f"The closest was {name} with {found.titles[at]}: {_format_with_uncorrected(found, at, axis)}."
    )
    return [
        Heading("Components and columns"),
        " ".join([*(lines or [none]), describe_association_test(found)]),
    ]
