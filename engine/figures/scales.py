"""How far an axis runs, and the numbers along it. The ends of a logarithmic axis are exponents."""

from typing import Any

import numpy as np

from engine.figures import drawing as d
from engine.figures.drawing import Range, padded_range


def axis_range(plot: d.Plot, side: str) -> Range:
    """Of "x" or "y": the axis's own range, or one that holds all the layers."""
    axis: d.Axis = getattr(plot, side)
    ends: list[Any] = [axis.range] if axis.range else []
    for layer in () if ends else plot.layers:
        if isinstance(layer, d.Points | d.Marks | d.Line) and len(values := getattr(layer, side)):
            ends.append((values.min(), values.max()))
        elif isinstance(layer, d.Steps | d.Bars):
            across, up = (layer.edges, layer.top) if isinstance(layer, d.Steps) else (layer.x, layer.heights)
            ends.append(across if side == "x" else np.r_[0, up])
        elif isinstance(layer, d.Branches):
            ends.append(layer.corners[..., int(side == "y")].ravel())
        elif isinstance(layer, d.Arrow):
            start, end = layer.start[side == "y"], layer.end[side == "y"]
            ends.append((start, end + 0.15 * (end - start)))
    values = np.concatenate(ends or [(1.0, 2.0)])
    values = np.log10(values).round(6) if axis.kind == "log" else values
    return (float(values[0]), float(values[1])) if axis.range else padded_range(values, 0.05)


def widen_to_equal_units(x: Range, y: Range, width: float, height: float) -> tuple[Range, Range]:
    """One of the two grows about its middle, until a unit is as long on both."""
    unit = max(abs(x[1] - x[0]) / width, abs(y[1] - y[0]) / height)

    def grown(ends: Range, length: float) -> Range:
        middle, half = sum(ends) / 2, float(np.copysign(unit * length / 2, ends[1] - ends[0]))
        return middle - half, middle + half

    return grown(x, width), grown(y, height)


def choose_ticks(axis: d.Axis, low: float, high: float, most: float) -> list[float]:
    """Round numbers or powers of ten, in about `most` steps at most."""
    least = (high - low) / min(most, 12)
    if axis.kind == "log" and high - low > 0.8:
        decades, leads = range(int(np.floor(low)), int(high) + 1, int(np.ceil(least))), (1, 2, 5)
        ticks = (decade + np.log10(lead) for decade in decades for lead in leads[: 3 if least < 0.3 else 1])
        return [float(tick) for tick in ticks if low <= tick <= high]
    if axis.kind == "log":
        rounded = _round_numbers(10**low, 10**high, least * 10**high * 2.3)
        return [float(np.log10(tick)) for tick in rounded if tick > 0]
    first, last = axis.span or (-np.inf if axis.kind == "linear" else 0, np.inf)
    rounded = _round_numbers(low, high, max(least, 1) if axis.kind == "whole" else least)
    return [tick for tick in rounded if first <= tick <= last]


def tick_text(axis: d.Axis, tick: float) -> str:
    if axis.kind == "percent":
        return f"{100 * tick:.6g}%"
    return (f"{10**tick:,.8g}" if axis.kind == "log" else f"{tick:,.13g}").replace("-", "−")


def _round_numbers(low: float, high: float, least: float) -> list[float]:
    power = 10.0 ** np.floor(np.log10(least))
    step = next(power * lead for lead in (1, 2, 5, 10) if power * lead >= least)
    return [float(index * step) for index in range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)]
