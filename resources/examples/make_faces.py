"""Draw faces.npz: `python -m resources.examples.make_faces`.

Each face is a relief with a painted skin, lit from one side, with the shadows that it casts on itself.
"""

from pathlib import Path

import numpy as np

from engine.core.dataset import Array

PEOPLE = 8
LIGHTS = (-65, -45, -20, 0, 20, 45, 65)  # The directions of the lamp, in degrees.
EXPRESSIONS = ("neutral", "smiling")
HEIGHT = 56  # pixels
WIDTH = 46  # pixels
FINER = 2  # A face is drawn this many times larger, and then shrunk.


def _face(traits: Array, smile: float, shift: Array) -> tuple[Array, Array]:
    """Compute a face's height map and skin lightness from 16 traits between −1 and 1."""
    y, x = np.meshgrid(
        np.linspace(-1.22, 1.22, FINER * HEIGHT), np.linspace(-1, 1, FINER * WIDTH), indexing="ij"
    )
    y, x = y + shift[0], x + shift[1]
    t = iter(traits)

    def spot(
        across: float, down: float, wide: float, tall: float, power: float = 1, bend: float = 0
    ) -> Array:
        squares = ((np.abs(x) - across) / wide) ** 2 + (
            (y - down + bend * (np.abs(x) - across) ** 2) / tall
        ) ** 2
        return np.asarray(np.exp(-(squares**power)))

    width = (0.74 + 0.04 * next(t)) * (1 - (0.16 + 0.06 * next(t)) * np.clip(y, 0, 1) ** 2)
    inside = 1 - (x / width) ** 2 - (y / 1.1) ** 2
    apart, eyes = 0.3 + 0.035 * next(t), -0.14 + 0.04 * next(t)
    nose, nostrils, lips = 0.26 + 0.05 * next(t), 0.11 + 0.025 * next(t), 0.58 + 0.04 * next(t)
    mouth, curve = 0.2 + 0.04 * next(t) + 0.07 * smile, 0.2 + 1.3 * smile
    relief = 0.62 * np.sqrt(inside.clip(0)) - 0.09 * spot(apart, eyes, 0.19, 0.12)
    relief += (0.17 + 0.04 * next(t)) * spot(0, nose - 0.03, nostrils, 0.11) + 0.08 * spot(
        0, eyes + 0.17, 0.07, 0.22
    )
    relief += (0.04 + 0.04 * smile) * spot(0.38, 0.28, 0.18, 0.16) + 0.04 * spot(
        0, lips, mouth, 0.08, 1, curve
    )

    skin = np.full(x.shape, 0.78 + 0.05 * next(t))
    skin *= 1 - 0.3 * max(0, next(t)) * (
        spot(0, 0.92, 0.55, 0.26, 3) + spot(0, lips - 0.12, 0.24, 0.05, 2, -1)
    )
    skin *= 1 - 0.7 * spot(apart, eyes - 0.17 + 0.025 * next(t), 0.16, 0.035 + 0.012 * next(t), 2, -1.6)
    skin += 0.2 * spot(apart, eyes, 0.12, 0.05 - 0.012 * smile, 3)
    skin *= 1 - 0.85 * spot(apart, eyes, 0.05, 0.05 - 0.01 * smile, 3)
    skin *= (
        1
        - 0.45 * spot(0, lips, mouth, 0.04 + 0.03 * smile, 2, curve)
        - 0.4 * spot(0.07, nose + 0.05, 0.035, 0.025)
    )
    skin += 0.5 * smile * spot(0, lips, 0.7 * mouth, 0.025, 2, curve)
    hair = 1 / (1 + np.exp((y + 0.72 + 0.08 * next(t) - 0.5 * x**2 + 0.12 * next(t) * x) / 0.02))
    skin += hair * (0.3 + 0.08 * next(t) - skin)
    return relief, skin * (inside * 25).clip(0, 1)


def _lit(relief: Array, skin: Array, degrees: float) -> Array:
    step, side, front = 2 / relief.shape[1], np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    down, across = np.gradient(relief, step)
    shade = ((front - side * across + 0.2 * down) / np.sqrt(1 + down**2 + across**2)).clip(0)
    # A point is in shadow if something between it and the lamp rises above the ray.
    rays = relief * abs(side) - np.arange(relief.shape[1]) * step * front * np.sign(side)
    towards = slice(None, None, -1 if side > 0 else 1)
    hidden = np.maximum.accumulate(rays[:, towards], axis=1)[:, towards] - rays
    return np.asarray(skin * (0.14 + 0.95 * shade * np.exp(-hidden * abs(side) / 0.012)))


def faces() -> dict[str, Array]:
    random, pictures, files, lights, expressions = np.random.default_rng(0), [], list[str](), [], []
    for person in range(1, PEOPLE + 1):
        traits = random.uniform(-1, 1, 16)
        for smile, expression in enumerate(EXPRESSIONS):
            for light in LIGHTS:
                face = _face(traits, smile * random.uniform(0.7, 1), random.normal(0, 0.014, 2))
                picture = _lit(*face, light + random.normal(0, 3)) * random.uniform(0.85, 1.1)
                picture = picture.reshape(HEIGHT, FINER, WIDTH, FINER).mean(axis=(1, 3))
                pictures.append(12 + 235 * picture + random.normal(0, 2, picture.shape) * (picture > 0))
                files.append(f"person {person}/{len(files) % (len(LIGHTS) * len(EXPRESSIONS)) + 1:02}.png")
                lights.append(light)
                expressions.append(expression)
    pixels = np.rint(pictures).clip(0, 255).astype(np.uint8)
    columns = {"column:light": np.array(lights), "column:expression": np.array(expressions)}
    return {"pixels": pixels, "files": np.array(files), **columns}


if __name__ == "__main__":
    np.savez_compressed(Path(__file__).with_name("faces.npz"), allow_pickle=False, **faces())
