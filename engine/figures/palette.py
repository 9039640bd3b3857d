"""The colour and symbol of each class and cluster, the same in every view and figure."""

from functools import cache

import numpy as np

from engine.core.catalog import METHODS
from engine.core.dataset import Array

# These are Okabe and Ito's colours, except for black, which is invisible in a dark theme. It is replaced by
# the dark red "wine" from Paul Tol's palette.
CLASS_COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#882255", "#ddcc33")
# The cluster colours differ from all class colours, so that a cluster is not mistaken for a class.
CLUSTER_COLORS = ("#e83fb0", "#6a5cf0", "#7cb518", "#96642d", "#10c4c0", "#ff9a8a", "#4f7020", "#b9a0ff")
METHOD_COLORS = ("#3a4a9f", "#b8860b", "#1b7f79", "#a23b72", "#6b8e23", "#8a5a44")
UNLABELLED = "#9a9a9a"
ACCENT = "#1f77d0"
SAMPLE_COLOR = ACCENT  # Samples have this colour when they are not coloured by class or by a column.
MARKER = "#e0203c"  # Markers that the user can drag have this colour. No class or cluster has it.


@cache
def _extra_colors(count: int) -> tuple[str, ...]:
    """Choose `count` more colours, each as different as possible from all the colours before it."""
    levels = np.linspace(0, 255, 18).round()
    grid = np.stack(np.meshgrid(levels, levels, levels), -1).reshape(-1, 3)
    oklab = _oklab(grid)
    chroma = np.hypot(oklab[:, 1], oklab[:, 2])
    # These colours are legible in both the light and the dark theme.
    usable = (oklab[:, 0] > 0.45) & (oklab[:, 0] < 0.85) & (chroma > 0.05) & (chroma < 0.22)
    grid, oklab = grid[usable], oklab[usable]
    planes = oklab.T.copy()

    def gaps_to(color: Array) -> Array:
        return np.asarray(np.square(planes - color[:, None]).sum(axis=0))

    taken = _oklab(rgb((*CLASS_COLORS, *CLUSTER_COLORS, MARKER)))
    gaps, found = np.min([gaps_to(color) for color in taken], axis=0), list[str]()
    while len(found) < min(count, len(grid) // 2 * 2):
        best = int(gaps.argmax())
        found.append("#" + bytes(grid[best].astype(np.uint8)).hex())
        gaps = np.minimum(gaps, gaps_to(oklab[best]))
    return tuple(found[index % len(found)] for index in range(count))


def colors(count: int, clusters: bool = False) -> tuple[str, ...]:
    """Return a colour for each code, and a last colour for unlabelled samples, whose code is -1."""
    first = (CLUSTER_COLORS if clusters else CLASS_COLORS)[:count]
    # The extra colours are given alternately to classes and to clusters, so they never share a colour.
    return (
        *first,
        *(_extra_colors(2 * (count - len(first)))[clusters::2] if count > len(first) else ()),
        UNLABELLED,
    )


def method_color(method: str) -> str:
    return METHOD_COLORS[list(METHODS).index(method) % len(METHOD_COLORS)]


def rgb(codes: tuple[str, ...]) -> Array:
    """Convert colours such as "#1f77d0" to an array of shape (n, 3), uint8."""
    return np.array([list(bytes.fromhex(code[1:])) for code in codes], np.uint8)


def _oklab(srgb: Array) -> Array:
    """Convert to Björn Ottosson's Oklab colour space, in which distance follows perceived difference."""
    cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    opponents = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    oklab: Array = np.cbrt((srgb / 255) ** 2.2 @ np.transpose(cones)) @ np.transpose(opponents)
    return oklab


def _polygon(corners: int, degrees: float, radius: float, inner: float | None = None) -> Array:
    """Return the corners of a regular polygon, or of a star if an `inner` radius is given."""
    radii = np.tile([radius] if inner is None else [radius, inner], corners)
    angles = np.radians(degrees) + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    outline: Array = np.c_[np.sin(angles), np.cos(angles)] * radii[:, None]
    return outline


def _cross(degrees: float) -> Array:
    arm = np.array([0.17 + 0.17j, 0.17 + 0.55j, -0.17 + 0.55j])
    corners = np.concatenate([arm * 1j**quarter for quarter in range(4)]) * np.exp(1j * np.radians(degrees))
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
"""The outline of each marker symbol, shape (corners, 2). Each is about 1 wide, and y points up."""


def symbol_index(code: int) -> int:
    """Return the index into SYMBOLS for a group's code."""
    return max(code, 0) % len(SYMBOLS)
