"""The range of an axis and its tick marks. The range of a logarithmic axis is given as exponents of 10."""

from typing import Any

import numpy as np

from engine.figures import drawing as d
from engine.figures.drawing import Range, padded_range


def axis_range(plot: d.Plot, side: str) -> Range:
    """Return the range of the "x" or "y" axis. If the axis sets none, the range covers all the layers."""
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
    """Widen one of the two ranges about its middle, until one unit has the same length on both axes."""
    unit = max(abs(x[1] - x[0]) / width, abs(y[1] - y[0]) / height)

    def widen(ends: Range, length: float) -> Range:
        middle, half = sum(ends) / 2, float(np.copysign(unit * length / 2, ends[1] - ends[0]))
        return middle - half, middle + half

    return widen(x, width), widen(y, height)


def choose_ticks(axis: d.Axis, low: float, high: float, max_steps: float) -> list[float]:
    """Choose round numbers or powers of ten that divide the range into about `max_steps` steps or fewer."""
    min_step = (high - low) / min(max_steps, 12)
    if axis.kind == "log" and high - low > 0.8:
        decades, leads = range(int(np.floor(low)), int(high) + 1, int(np.ceil(min_step))), (1, 2, 5)
        ticks = (
            decade + np.log10(lead) for decade in decades for lead in leads[: 3 if min_step < 0.3 else 1]
        )
        return [float(tick) for tick in ticks if low <= tick <= high]
    if axis.kind == "log":
        rounded = _round_numbers(10**low, 10**high, min_step * 10**high * 2.3)
        return [float(np.log10(tick)) for tick in rounded if tick > 0]
    first, last = axis.span or (-np.inf if axis.kind == "linear" else 0, np.inf)
    rounded = _round_numbers(low, high, max(min_step, 1) if axis.kind == "whole" else min_step)
    return [tick for tick in rounded if first <= tick <= last]


def tick_text(axis: d.Axis, tick: float) -> str:
    if axis.kind == "percent":
        return f"{100 * tick:.6g}%"
    return (f"{10**tick:,.8g}" if axis.kind == "log" else f"{tick:,.13g}").replace("-", "−")


def _round_numbers(low: float, high: float, min_step: float) -> list[float]:
    """Return the multiples of a round step (1, 2 or 5 times a power of ten) that lie in the range."""
    power = 10.0 ** np.floor(np.log10(min_step))
    step = next(power * lead for lead in (1, 2, 5, 10) if power * lead >= min_step)
    return [float(index * step) for index in range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)]
