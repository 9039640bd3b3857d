"""The eigenvalues: the cumulative contribution ratio, and the scree plot."""

import numpy as np

from engine.analysis.options import View
from engine.analysis.statistics.parallel_analysis import NoiseFloor, describe_noise_rule, find_noise_floor
from engine.analysis.tool import TableColumns, Tool
from engine.core.phrases import format_percent
from engine.figures import drawing as d
from engine.figures import palette
from engine.figures.drawing import Range, join_sentences
from engine.methods.spectrum import Spectrum
from engine.pipeline.result import Analysis

SIDE_COLORS = (d.FAINT, d.INK)  # of row axes, and of any other spectrum
HEADER = "component,eigenvalue,ratio,ccr"
TOOL: Tool[NoiseFloor | None] = Tool(
    lambda analysis, view, progress: find_noise_floor(analysis, progress),
    lambda analysis, view: (analysis.inputs, analysis.model.spectrum),
    name="variance",
    optional_result=True,
)


@TOOL.figure("ccr", "Cumulative contribution ratio")
def ccr_figure(analysis: Analysis, view: View, floor: NoiseFloor | None) -> d.Drawing:
    threshold, spectra = analysis.settings.threshold, analysis.model.spectra
    by_threshold = not analysis.method.default_k_rule
    layers: list[d.Layer] = [d.Rule(threshold, color=palette.MARKER, handle="threshold")] * by_threshold
    for spectrum, k, color in zip(spectra, analysis.k, SIDE_COLORS[-len(spectra) :], strict=True):
        count = spectrum.count_for(threshold)
        layers.append(
            d.Line(np.arange(len(spectrum) + 1), np.r_[0, spectrum.ccr], color, len(spectrum) <= 30)
        )
        marked = [(count, spectrum.marker_label(threshold), palette.MARKER if len(spectra) == 1 else color)]
        marked *= by_threshold
        if k != count or not by_threshold:
            marked.append(
                (k, f"{_k_label(analysis, spectrum, k)}: {format_percent(spectrum.ccr[k - 1], 1)}", d.INK)
            )
        for place, text, ink in marked:
            height = spectrum.ccr[place - 1 : place]
            layers += [
                d.Marks(np.array([place]), height, "dot", ink),
                d.Label(place, height[0], text, (7, -5), ink),
            ]
    if floor and not floor.reason:
        layers += _noise_floor_layers(spectra[-1], floor)
    x = d.Axis(f"Number of {analysis.method.axes_name}", (0, max(map(len, spectra)) * 1.02), "whole")
    y = d.Axis("Cumulative contribution ratio", (0, 1.03), "percent", brief="CCR")
    return _assemble_drawing(analysis, layers, x, y, floor)


def _noise_floor_layers(spectrum: Spectrum, floor: NoiseFloor) -> list[d.Layer]:
    """The part of the curve that is noise is greyed."""
    counts, ccr = np.arange(floor.count, len(spectrum) + 1), np.r_[0, spectrum.ccr][floor.count :]
    rest = [d.Line(counts, ccr, palette.UNLABELLED, len(spectrum) <= 30)] * (not floor.is_lower_bound)
    mark = d.Marks(counts[:1], ccr[:1], "ring", d.FAINT)
    drop = d.Line(np.full(2, floor.count), np.array([0, ccr[0]]), palette.UNLABELLED)
    return [*rest, drop, mark, d.Label(floor.count, min(float(ccr[0]), 0.12), floor.label, (9, 2), d.FAINT)]


def scree_span(analysis: Analysis) -> Range:
    most = max(analysis.model.n_eigenvalues)
    return min(0.5, 1 - 0.02 * most), max(most + 0.5, 1.02 * most)


@TOOL.figure("scree", "Scree plot")
def scree_figure(analysis: Analysis, view: View, floor: NoiseFloor | None) -> d.Drawing:
    spectra, zoom, layers = analysis.model.spectra, view.scree_range, list[d.Layer]()
    low, high = zoom if zoom and zoom[0] <= max(map(len, spectra)) and zoom[1] >= 1 else scree_span(analysis)
    for spectrum, k, color in zip(spectra, analysis.k, SIDE_COLORS[-len(spectra) :], strict=True):
        numbers = np.arange(1, len(spectrum) + 1)
        seen = (numbers > low - 1) & (numbers < high + 1)
        layers.append(d.Line(numbers[seen], spectrum.eigenvalues[seen], color, high - low <= 120))
        if low <= k <= high:
            value, ink = spectrum.eigenvalues[k - 1 : k], palette.MARKER if len(spectra) == 1 else color
            layers.append(d.Marks(np.array([k]), value, "dot", ink))
            layers.append(d.Label(k, float(value[0]), _k_label(analysis, spectrum, k), (6, 5), ink))
    if floor and not floor.reason:
        numbers = np.arange(1, len(floor.eigenvalues) + 1)
        seen = (numbers > low - 1) & (numbers < high + 1) & (floor.eigenvalues > 0)
        layers.append(d.Line(numbers[seen], floor.eigenvalues[seen], palette.UNLABELLED, len(numbers) < 3))
        if low <= (last := max(floor.count, 1)) <= high:
            height = floor.eigenvalues[last - 1 : last]
            layers += [d.Marks(np.array([last]), height, "ring", d.FAINT)] * bool(floor.count)
        if len(places := numbers[seen]):
            # Some way along the line, clear of the label of k.
            at = int(places[np.abs(places - (floor.count + 0.2 * (high - low))).argmin()])
            text = f"Noise floor: {floor.count_text} above it"
            layers.append(d.Label(at, float(floor.eigenvalues[at - 1]), text, (4, 5), d.FAINT))
    top = max((float(line.y.max(initial=0)) for line in layers if isinstance(line, d.Line)), default=0) or 1
    name = "Variance added" if analysis.method.variance_note else "Eigenvalue"
    y = d.Axis(name, kind="log") if view.scree_log else d.Axis(name, (-0.02 * top, 1.08 * top))
    return _assemble_drawing(
        analysis, layers, d.Axis(analysis.method.axis_name, (low, high), "whole"), y, floor
    )


def _k_label(analysis: Analysis, spectrum: Spectrum, k: int) -> str:
    return f"k = {k:,}" if len(analysis.k) == 1 else f"{spectrum.format_count(k)} kept"


def _assemble_drawing(
    analysis: Analysis, layers: list[d.Layer], x: d.Axis, y: d.Axis, floor: NoiseFloor | None
) -> d.Drawing:
    spectra, last = analysis.model.spectra, analysis.model.spectrum
    sides = tuple(
        d.LegendEntry(one.noun.capitalize(), ink, "line")
        for one, ink in zip(spectra, SIDE_COLORS, strict=False)
    )
    note = (
        ""
        if last.is_complete
        else f"The first {len(last):,} of up to {last.format_count(last.max_components)} were computed."
    )
    note = join_sentences(analysis.method.variance_note) or note
    if floor is None or floor.reason:
        return d.Drawing.of(
            d.Plot(tuple(layers), x, y), d.Legend("", sides) if sides[1:] else None, note=note
        )
    grey = (
        "Grey is the noise floor" if y.kind != "percent" else "The grey part is at the noise floor or below"
    )
    rule = join_sentences(note, f"{grey} ({describe_noise_rule(analysis, floor)})")
    return d.Drawing.of(d.Plot(tuple(layers), x, y), note=rule, brief=note if y.kind == "percent" else rule)


def _spectrum_columns(spectrum: Spectrum) -> TableColumns:
    return np.arange(1, len(spectrum) + 1), spectrum.eigenvalues, spectrum.ratios, spectrum.ccr


@TOOL.table("variance", HEADER)
def variance_table(analysis: Analysis, view: View, _: NoiseFloor | None) -> TableColumns:
    return _spectrum_columns(analysis.model.spectrum)


@TOOL.table("row_variance", HEADER, suits=lambda analysis: len(analysis.k) > 1)
def row_variance_table(analysis: Analysis, view: View, _: NoiseFloor | None) -> TableColumns:
    return _spectrum_columns(analysis.model.spectra[0])
