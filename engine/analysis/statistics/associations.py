"""What each leading component follows: its association with every column, against shuffles."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.coloring import SCATTER_SIZE, coloring, selected_entry, telling_columns
from engine.analysis.statistics.study_design import Design, cannot_test, design_for
from engine.analysis.tool import Columns, Tool
from engine.core.dataset import Array, Grouping, number_text
from engine.core.outputs import Heading, ReportPart
from engine.core.phrases import counted, listed
from engine.core.progress import BLOCK_VALUES, Progress, silent
from engine.figures import drawing as d
from engine.figures.color_maps import mapped
from engine.figures.drawing import padded, sentences
from engine.methods.permutation import LEVEL, PERMUTATIONS, p_text, p_value, too_few
from engine.pipeline.result import Analysis

MOST_COMPONENTS, MOST_TERMS = 10, 400
STAGE = "Testing the columns"


@dataclass(frozen=True, eq=False)
class Associations:
    titles: tuple[str, ...] = ()
    measures: tuple[str, ...] = ()  # "|r|" for numbers and dates, or the correlation ratio "η" for categories
    effects: Array = field(default_factory=lambda: np.empty((0, 0)))  # (columns, components) from 0 to 1
    p: Array = field(default_factory=lambda: np.empty((0, 0)))  # corrected for them all
    uncorrected: Array = field(default_factory=lambda: np.empty((0, 0)))
    design: Design | None = None
    untested: tuple[str, ...] = ()  # columns
    reason: str = ""


def columns_of(analysis: Analysis) -> dict[str, Grouping]:
    """For the N samples. A table's own features follow its components by construction."""
    columns = {"class": analysis.classes} if analysis.has_classes else {}
    for title in telling_columns(analysis):
        if title in analysis.extras and title not in columns:
            columns[title] = analysis.extras[title]
    # A column that repeats another is no further test.
    distinct = dict[bytes, str]()
    for title, one in columns.items():
        distinct.setdefault(_pattern(one), title)
    return {title: columns[title] for title in distinct.values()}


def _pattern(column: Grouping) -> bytes:
    """The same for columns that differ only in their values' names."""
    if column.numbers is not None:
        return column.numbers.tobytes()
    _, firsts, places = np.unique(column.codes, return_index=True, return_inverse=True)
    return bytes(np.where(column.codes < 0, -1, firsts[places]).tobytes())


def _terms(column: Grouping) -> Array | None:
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


def _cannot_pass(column: Grouping, design: Design) -> bool:
    """Whether the shuffles change it too little."""
    values = column.codes if column.numbers is None else column.numbers
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return design.null.fixes(codes) or (column.numbers is None and too_few(sizes))


def find_associations(analysis: Analysis, within: str = "", progress: Progress = silent) -> Associations:
    nothing = Associations(
        reason="These samples have no class or other descriptive column for a component to follow."
    )
    if analysis.method.needs_classes:
        return Associations(reason=cannot_test(analysis))
    if not (columns := columns_of(analysis)):
        return nothing
    design = design_for(analysis, np.arange(len(analysis)), within, progress)
    terms, untested = dict[str, Array](), []
    for title, whole in columns.items():
        column = whole.take(design.samples)
        if title == within or (own := _terms(column)) is None:
            continue
        full = sum(one.shape[1] for one in terms.values()) + own.shape[1] > MOST_TERMS
        if full or _cannot_pass(column, design):
            untested.append(title)
        else:
            terms[title] = own
    if not terms:
        return Associations(reason=f"{_untested(untested)}.") if untested else nothing
    count = min(max(analysis.k[-1], 2), MOST_COMPONENTS, analysis.coordinates.count)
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
    for orders in design.null.orders(PERMUTATIONS, BLOCK_VALUES // 2 // scores.size):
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


def result_text(found: Associations, column: int, axis: int) -> str:
    return f"{found.measures[column]} = {found.effects[column, axis]:.2f}, {p_text(found.p[column, axis])}"


def _in_full(found: Associations, column: int, axis: int) -> str:
    alone = p_text(found.uncorrected[column, axis])
    return f"{result_text(found, column, axis)} after correction ({alone} before it)"


def _untested(titles: Sequence[str]) -> str:
    return f"Not tested, for too many values or too few ways to shuffle them: {listed(titles)}"


def method_sentences(found: Associations) -> str:
    assert found.design is not None
    untested = _untested(found.untested) * bool(found.untested)
    tests = counted(found.p.size, "test")
    corrected = f"The p-values are from {found.design.shuffles}, corrected for all {tests} (Westfall–Young)"
    return sentences(corrected, *found.design.notes, untested)


@TOOL.figure("associations", "What the components follow")
def associations_figure(analysis: Analysis, view: View, found: Associations) -> d.Drawing:
    (rows, count), passing = found.effects.shape, found.p <= LEVEL
    picture = mapped(found.effects, 0, 1, "blues")
    picture[~passing] = mapped(found.effects[~passing], 2.5, 0, "gray")
    numbers = d.Counts(np.rint(100 * found.effects).astype(int).astype(str), passing & (found.effects > 0.6))
    x = d.Axis("", (0, count), names=tuple((at + 0.5, analysis.coordinates.name(at)) for at in range(count)))
    y = d.Axis(
        "", (rows, 0), names=tuple((at + 0.5, title) for at, title in enumerate(found.titles)), every=True
    )
    key = "Effects are in hundredths. Blue cells pass the 5% level, and grey ones could be chance"
    return d.Drawing.of(
        d.Plot((d.Raster(picture, (0, count), (rows, 0), True), numbers), x, y),
        None,
        (max(3.4, 1.8 + 0.42 * count), float(np.clip(0.8 + 0.24 * rows, 2.2, 8))),
        color_bar=d.ColorBar("blues", 0, 1, "Effect: |r| or η", on_paper=True),
        note=sentences(key, method_sentences(found)),
    )


def chosen_cell(view: View, found: Associations) -> tuple[int, int]:
    """The column and the component that were clicked, or else the clearest."""
    if view.association and view.association[1] in found.titles and view.association[0] < found.p.shape[1]:
        return found.titles.index(view.association[1]), view.association[0]
    column, axis = np.unravel_index(np.lexsort((-found.effects.ravel(), found.p.ravel()))[0], found.p.shape)
    return int(column), int(axis)


def _side_by_side(column: Grouping) -> tuple[Array, Array]:
    """The codes that have a sample, and each sample's place (N,) near that of its own."""
    used = np.roll(column.sizes, 1) > 0
    x = np.random.default_rng(0).random(len(column.codes), np.float32)
    x *= 0.5
    x += np.roll(np.cumsum(used, dtype=np.float32) - 1.25, -1).take(column.codes)
    return np.flatnonzero(used) - 1, x


@TOOL.figure("association", "A component against a column")
def association_figure(analysis: Analysis, view: View, found: Associations) -> d.Drawing:
    at, axis = chosen_cell(view, found)
    title, colors = found.titles[at], coloring(analysis, view.color_by)
    column = analysis.classes if title == "class" and analysis.has_classes else analysis.extras[title]
    if column.numbers is None:
        present, x = analysis.cached_call("strip plot positions", _side_by_side, column)
        names = tuple((float(place), (*column.names, "(none)")[code]) for place, code in enumerate(present))
        across = d.Axis(title, (-0.6, len(present) - 0.4), names=names)
    else:
        x = column.numbers
        across = d.Axis(title, padded(x[~np.isnan(x)]))
        days = np.linspace(np.nanmin(x), np.nanmax(x), 4).tolist() if column.dated else ()
        across = replace(across, names=tuple((day, number_text(day, True)[:10]) for day in days))
        assert across.range is not None
        x = np.nan_to_num(x, nan=2 * across.range[0] - across.range[1])  # out of sight
    scores = analysis.coordinates.column(axis)
    plot = d.Plot(
        colors.points(x, scores, view), across, d.Axis(analysis.coordinates.label(axis), padded(scores))
    )
    note = sentences(
        _in_full(found, at, axis),
        "This could be chance" * bool(found.p[at, axis] > LEVEL),
        colors.note,
    )
    return d.Drawing.of(plot, colors.legend(*selected_entry(view), symbols=True), SCATTER_SIZE, note=note)


@TOOL.table("associations", "component,column,effect,p")
def associations_table(analysis: Analysis, view: View, found: Associations) -> Columns:
    count = found.p.shape[1]
    return (
        np.repeat(np.arange(1, count + 1), len(found.titles)),
        [*found.titles] * count,
        found.effects.T.ravel(),
        found.p.T.ravel(),
    )


@TOOL.reporting
def report(analysis: Analysis, view: View, found: Associations) -> list[ReportPart]:
    if found.reason:
        return [Heading("Components and columns"), found.reason]
    lines = []
    for axis in range(found.p.shape[1]):
        passing = [at for at in np.argsort(-found.effects[:, axis]).tolist() if found.p[at, axis] <= LEVEL]
        if passing:
            named = [f"{found.titles[at]} ({result_text(found, at, axis)})" for at in passing]
            some = listed(named, 3, str)
            lines.append(f"{analysis.coordinates.name(axis)} followed {some}.")
    at, axis = chosen_cell(View(), found)
    first, name = counted(found.p.shape[1], "component"), analysis.coordinates.name(axis)
    none = (
        f"None of the first {first} was shown to follow a column at the 5% level. "
        f"The closest was {name} with {found.titles[at]}: {_in_full(found, at, axis)}."
    )
    return [Heading("Components and columns"), " ".join([*(lines or [none]), method_sentences(found)])]
