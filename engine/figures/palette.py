"""The colour and symbol of each class and cluster, the same in every view and figure."""

from functools import cache

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Array

# Okabe and Ito's colours, with Paul Tol's wine for their black, which a dark theme would swallow.
CLASS_COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#882255", "#ddcc33")
# Unlike any of those, so that a cluster is not taken for a class.
CLUSTER_COLORS = ("#e83fb0", "#6a5cf0", "#7cb518", "#96642d", "#10c4c0", "#ff9a8a", "#4f7020", "#b9a0ff")
METHOD_COLORS = ("#3a4a9f", "#b8860b", "#1b7f79", "#a23b72", "#6b8e23", "#8a5a44")
UNLABELLED = "#9a9a9a"
ACCENT = SAMPLE_COLOR = "#1f77d0"  # the second is of samples, where nothing else has a colour
MARKER = "#e0203c"  # of what the user can move; no class or cluster has it


@cache
def _extra_colors(count: int) -> tuple[str, ...]:
    """Again and again, the colour that looks least like any so far."""
    levels = np.linspace(0, 255, 18).round()
    grid = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(-1, 3)
    looks = _oklab(grid)
    chroma = np.hypot(looks[:, 1], looks[:, 2])
    usable = (looks[:, 0] > 0.45) & (looks[:, 0] < 0.85) & (chroma > 0.05) & (chroma < 0.22)  # on both themes
    grid, looks = grid[usable], looks[usable]
    planes = looks.T.copy()

    def gaps_to(look: Array) -> Array:
        return np.asarray(np.square(planes - look[:, None]).sum(axis=0))

    taken = _oklab(rgb((*CLASS_COLORS, *CLUSTER_COLORS, MARKER)))
    gaps, found = np.min([gaps_to(look) for look in taken], axis=0), list[str]()
    while len(found) < min(count, len(grid) // 2 * 2):
        best = int(gaps.argmax())
        found.append("#" + bytes(grid[best].astype(np.uint8)).hex())
        gaps = np.minimum(gaps, gaps_to(looks[best]))
    return tuple(found[index % len(found)] for index in range(count))


def colors(count: int, clusters: bool = False) -> tuple[str, ...]:
    """A colour for each code, and a last one for the unlabelled, whose code is -1."""
    first = (CLUSTER_COLORS if clusters else CLASS_COLORS)[:count]
    # Classes and clusters take the further colours in turn, and so never share one.
    return (
        *first,
        *(_extra_colors(2 * (count - len(first)))[clusters::2] if count > len(first) else ()),
        UNLABELLED,
    )


def method_color(method: str) -> str:
    return METHOD_COLORS[list(METHODS).index(method) % len(METHOD_COLORS)]


def rgb(codes: tuple[str, ...]) -> Array:
    """(n, 3) uint8."""
    return np.array([list(bytes.fromhex(code[1:])) for code in codes], np.uint8)


def _oklab(srgb: Array) -> Array:
    """Björn Ottosson's colour space, in which distance follows perceived difference."""
    cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    opponents = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    looks: Array = np.cbrt((srgb / 255) ** 2.2 @ np.transpose(cones)) @ np.transpose(opponents)
    return looks


def _polygon(corners: int, turn: float, radius: float, inner: float | None = None) -> Array:
    radii = np.tile([radius] if inner is None else [radius, inner], corners)
    angles = np.radians(turn) + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    outline: Array = np.c_[np.sin(angles), np.cos(angles)] * radii[:, None]
    return outline


def _cross(turn: float) -> Array:
    arm = np.array([0.17 + 0.17j, 0.17 + 0.55j, -0.17 + 0.55j])
    corners = np.concatenate([arm * 1j**quarter for quarter in range(4)]) * np.exp(1j * np.radians(turn))
    outline: Array = np.c_[corners.real, corners.imag]
    return outline


SYMBOLS = (
    _polygon(24, 0, 0.47),
    _polygon(4, 45, 0.58),
    _polygon(3, 0, 0.62),
    _polygon(4, 0, 0.58),
    _polygon(3, 180, 0.62),
    _cross(0),
    _cross(45),
    _polygon(5, 0, 0.68, 0.3),
    _polygon(3, 90, 0.62),
    _polygon(3, 270, 0.62),
    _polygon(5, 0, 0.52),
    _polygon(4, 0, 0.7, 0.26),
    _polygon(4, 0, 0.68) * (0.6, 1),
)
"""Outlines (corners, 2) of about unit width, y upwards."""


def symbol_index(code: int) -> int:
    """An index into SYMBOLS."""
    return max(code, 0) % len(SYMBOLS)
