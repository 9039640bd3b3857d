"""Plots of the eigenvalues: the cumulative contribution ratio (CCR) and the scree plot."""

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

# The first colour is for the row axes of (2D)²PCA. All other eigenvalues use the second colour.
SIDE_COLORS = (d.FAINT, d.INK)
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
    layers: list[d.Layer] = (
        [d.Rule(threshold, color=palette.MARKER, handle="threshold")] if by_threshold else []
    )
    for spectrum, k, color in zip(spectra, analysis.k, SIDE_COLORS[-len(spectra) :], strict=True):
        count = spectrum.count_for(threshold)
        layers.append(
            d.Line(np.arange(len(spectrum) + 1), np.r_[0, spectrum.ccr], color, len(spectrum) <= 30)
        )
        marked: list[tuple[int, str, str]] = []
        if by_threshold:
            threshold_color = palette.MARKER if len(spectra) == 1 else color
            marked.append((count, spectrum.marker_label(threshold), threshold_color))
        if k != count or not by_threshold:
            marked.append(
                (k, f"{_k_label(analysis, spectrum, k)}: {format_percent(spectrum.ccr[k - 1], 1)}", d.INK)
            )
        for n_components, text, mark_color in marked:
            height = spectrum.ccr[n_components - 1 : n_components]
            layers += [
                d.Marks(np.array([n_components]), height, "dot", mark_color),
                d.Label(n_components, height[0], text, (7, -5), mark_color),
            ]
    if floor and not floor.reason:
        layers += _noise_floor_layers(spectra[-1], floor)
    x = d.Axis(f"Number of {analysis.method.axes_name}", (0, max(map(len, spectra)) * 1.02), "whole")
    y = d.Axis("Cumulative contribution ratio", (0, 1.03), "percent", brief="CCR")
    return _assemble_drawing(analysis, layers, x, y, floor)


def _noise_floor_layers(spectrum: Spectrum, floor: NoiseFloor) -> list[d.Layer]:
    """Return layers that mark the noise floor on the CCR curve, and make the curve grey beyond it."""
    counts = np.arange(floor.count, len(spectrum) + 1)
    ccr = np.r_[0, spectrum.ccr][floor.count :]
    rest = [d.Line(counts, ccr, palette.UNLABELLED, len(spectrum) <= 30)] if not floor.is_lower_bound else []
    mark = d.Marks(counts[:1], ccr[:1], "ring", d.FAINT)
    drop = d.Line(np.full(2, floor.count), np.array([0, ccr[0]]), palette.UNLABELLED)
    return [*rest, drop, mark, d.Label(floor.count, min(float(ccr[0]), 0.12), floor.label, (9, 2), d.FAINT)]


def scree_span(analysis: Analysis) -> Range:
    n_components = max(analysis.model.n_eigenvalues)
    return min(0.5, 1 - 0.02 * n_components), max(n_components + 0.5, 1.02 * n_components)


@TOOL.figure("scree", "Scree plot")
def scree_figure(analysis: Analysis, view: View, floor: NoiseFloor | None) -> d.Drawing:
    spectra = analysis.model.spectra
    zoom = view.scree_range
    layers = list[d.Layer]()
    low, high = zoom if zoom and zoom[0] <= max(map(len, spectra)) and zoom[1] >= 1 else scree_span(analysis)
    for spectrum, k, color in zip(spectra, analysis.k, SIDE_COLORS[-len(spectra) :], strict=True):
        numbers = np.arange(1, len(spectrum) + 1)
        visible = (numbers > low - 1) & (numbers < high + 1)
        layers.append(d.Line(numbers[visible], spectrum.eigenvalues[visible], color, high - low <= 120))
        if low <= k <= high:
            value = spectrum.eigenvalues[k - 1 : k]
            mark_color = palette.MARKER if len(spectra) == 1 else color
            layers.append(d.Marks(np.array([k]), value, "dot", mark_color))
            layers.append(d.Label(k, float(value[0]), _k_label(analysis, spectrum, k), (6, 5), mark_color))
    if floor and not floor.reason:
        numbers = np.arange(1, len(floor.eigenvalues) + 1)
        visible = (numbers > low - 1) & (numbers < high + 1) & (floor.eigenvalues > 0)
        layers.append(
            d.Line(numbers[visible], floor.eigenvalues[visible], palette.UNLABELLED, len(numbers) < 3)
        )
        if low <= (last := max(floor.count, 1)) <= high:
            height = floor.eigenvalues[last - 1 : last]
            if floor.count:
                layers.append(d.Marks(np.array([last]), height, "ring", d.FAINT))
        if len(positions := numbers[visible]):
            # Put the label further along the line, so that it does not overlap the label of k.
            label_x = int(positions[np.abs(positions - (floor.count + 0.2 * (high - low))).argmin()])
            text = f"Noise floor: {floor.count_text} above it"
            layers.append(d.Label(label_x, float(floor.eigenvalues[label_x - 1]), text, (4, 5), d.FAINT))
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
        d.LegendEntry(spectrum.noun.capitalize(), color, "line")
        for spectrum, color in zip(spectra, SIDE_COLORS, strict=False)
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


@TOOL.table("row_variance", HEADER, applies_to=lambda analysis: len(analysis.k) > 1)
def row_variance_table(analysis: Analysis, view: View, _: NoiseFloor | None) -> TableColumns:
    return _spectrum_columns(analysis.model.spectra[0])
