"""Draw hands.npz, 42 synthetic hands: `python -m resources.examples.make_hands`.

A hand is a skeleton of tapered limbs, seen from the palm. The limbs' heights make a surface, which is lit.
"""

import math
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
from scipy.ndimage import gaussian_filter

from engine.core.dataset import Array

SIDE = 64
FINE = 3  # A hand is drawn this many times larger, and then shrunk.
EACH = 14
GESTURES = ("paper", "rock", "scissors")

Joint = tuple[float, float, float, float]  # x (right), y (up), z (towards the viewer), radius
Limb = list[Joint]

# From the index to the little finger: the knuckle's x and y, the length, the radius.
FINGERS = (
    (-0.21, 0.09, 0.60, 0.078),
    (-0.06, 0.13, 0.66, 0.080),
    (0.09, 0.10, 0.60, 0.076),
    (0.225, 0.03, 0.47, 0.067),
)
SPREAD = {
    "paper": (-0.17, -0.02, 0.14, 0.36),
    "scissors": (-0.27, 0.17),
    "rock": (),
}  # The directions of the extended fingers, in radians.


def _palm() -> list[Limb]:
    """Build the palm from the forearm, the bones to the knuckles, and the two pads of flesh."""
    bones = [[(0.4 * x, -0.42, 0.0, 0.13), (x, y - 0.04, 0.0, radius + 0.012)] for x, y, _, radius in FINGERS]
    return [
        [(0.02, -1.4, -0.08, 0.24), (0.01, -0.55, -0.06, 0.185)],
        *bones,
        [(-0.08, -0.42, 0.03, 0.135), (-0.19, -0.26, 0.04, 0.125)],
        [(0.11, -0.42, 0.02, 0.12), (0.21, -0.12, 0.02, 0.095)],
    ]


def _open_finger(x: float, y: float, length: float, radius: float, angle: float) -> Limb:
    return [
        (x + along * length * math.sin(angle), y + along * length * math.cos(angle), z, radius * width)
        for along, z, width in ((0, 0.0, 1), (0.42, 0.0, 0.97), (0.7, 0.01, 0.87), (0.92, 0.03, 0.78))
    ]


def _curled_finger(x: float, y: float, length: float, radius: float, grip: float) -> Limb:
    return [
        (x, y, 0.0, radius),
        (x, y + 0.07, 0.16, radius * 1.08),
        (x * 0.92, y - 0.2 * length * grip, 0.24, radius),
        (x * 0.8, y - 0.45 * length * grip, 0.15, radius * 0.86),
    ]


def _thumb(gesture: str, random: Random) -> Limb:
    shift = random.uniform(-0.03, 0.03)
    if gesture == "paper":
        return [
            (-0.17, -0.36, 0.03, 0.115),
            (-0.35, -0.22, 0.03, 0.09),
            (-0.47 - shift, -0.08 - shift, 0.03, 0.078),
            (-0.57 - 2 * shift, 0.03 - 2 * shift, 0.03, 0.066),
        ]
    return [
        (-0.17, -0.36, 0.05, 0.12),
        (-0.31, -0.19, 0.15, 0.098),
        (-0.15, -0.09 + shift, 0.31, 0.082),
        (0.03 + shift, -0.08 + shift, 0.34, 0.068),
    ]


def _surface(limbs: list[Limb], x: Array, y: Array) -> Array:
    """Compute the limbs' height at each point. It is -1 where there is no limb."""
    height = np.full(x.shape, -1.0)
    for limb in limbs:
        for start, end in pairwise(limb):
            for cx, cy, cz, radius in np.linspace(start, end, 14):
                inside = radius**2 - (x - cx) ** 2 - (y - cy) ** 2
                height = np.where(inside > 0, np.maximum(height, cz + np.sqrt(np.abs(inside))), height)
    return height


def _smoothed(height: Array, sigma: float) -> Array:
    inside = height > -1
    total = gaussian_filter(np.where(inside, height, 0), sigma)
    weight: Array = np.maximum(gaussian_filter(inside * 1.0, sigma), 1e-9)
    smoothed: Array = np.where(inside, total / weight, -1)
    return smoothed


def draw(gesture: str, random: Random) -> Array:
    """Draw one hand as a uint8 image of shape (64, 64)."""
    side = SIDE * FINE
    across, up = np.meshgrid(np.linspace(-1, 1, side), np.linspace(1, -1, side))
    turn, zoom = random.uniform(-0.1, 0.1), random.uniform(1.06, 1.16)
    u, v = across - random.uniform(0.02, 0.09), up - random.uniform(-0.02, 0.04)
    x = (u * math.cos(turn) + v * math.sin(turn)) / zoom / random.uniform(0.97, 1.08)
    y = (v * math.cos(turn) - u * math.sin(turn)) / zoom

    fingers, spread, grip = [], random.uniform(0.7, 1.25), random.uniform(0.9, 1.1)
    for number, (left, top, length, radius) in enumerate(FINGERS):
        length *= random.uniform(0.96, 1.04)
        if number < len(SPREAD[gesture]):
            angle = SPREAD[gesture][number] * spread + random.uniform(-0.03, 0.03)
            fingers.append(_open_finger(left, top, length, radius, angle))
        else:
            fingers.append(_curled_finger(left, top, length, radius, grip))
    # The palm is smoothed more than the fingers, so that it looks soft and the fingers stay apart.
    palm = _smoothed(_surface(_palm(), x, y), 4)
    height = _smoothed(np.maximum(palm, _surface([*fingers, _thumb(gesture, random)], x, y)), 1.2)
    inside = height > -1

    ground = gaussian_filter(np.where(inside, height, -0.06), 0.8)
    down, right = np.gradient(ground, 2 / side / zoom)
    light = np.array([random.uniform(-0.6, -0.2), random.uniform(0.35, 0.6), 0.8])
    facing = (-right * light[0] + down * light[1] + light[2]) / np.sqrt(right**2 + down**2 + 1)
    facing = np.clip(facing / np.linalg.norm(light), 0, 1)
    hollow = np.clip(5 * (gaussian_filter(ground, 6) - ground), 0, 0.6)  # creases get less light
    skin = random.uniform(0.84, 0.98) * (0.27 + 0.66 * facing + 0.07 * facing**12) * (1 - hollow)
    backdrop = random.uniform(0.08, 0.12) + 0.02 * up
    fine = np.where(inside, skin, backdrop)
    image: Array = np.rint(255 * fine.reshape(SIDE, FINE, SIDE, FINE).mean(axis=(1, 3))).astype(np.uint8)
    return image


def hands() -> dict[str, Array]:
    """Draw all the hands. Python's random numbers, unlike NumPy's, stay the same between releases."""
    random = Random(1)
    return {
        f"{gesture}/{number:02}.png": draw(gesture, random)
        for gesture in GESTURES
        for number in range(1, EACH + 1)
    }


if __name__ == "__main__":
    drawn = hands()
    np.savez_compressed(Path(__file__).with_name("hands.npz"), pixels=list(drawn.values()), files=list(drawn))
