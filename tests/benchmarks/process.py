"""The whole process, against a Pillow loop and scikit-learn."""

import sys
from functools import partial

import numpy as np

from tests.benchmarks.timing import EIGENLENS, ROOT, head, line, run, side_by_side


def measure(inputs):
    """The whole process, against a Pillow loop and scikit-learn."""
    head("input", "script", "EigenLens", "ratio", "eigenvalues differ by")
    for name, folder, size in (
        ("60,000 PNG files of 28x28", inputs.digit_files(), ()),
        ("2,000 PNG files of 128x128", inputs.hand_files(), ()),
        ("300 JPEG files of 2400x1800, smooth", inputs.jpeg_files(detailed=False), (128, 96)),
        ("300 JPEG files of 2400x1800, detailed", inputs.jpeg_files(detailed=True), (128, 96)),
    ):
        out, theirs = inputs.scratch / "ours", inputs.scratch / "theirs.npz"
        options = ["--figures", "none", "--linkage", "none", "--force"]
        if size:
            options += ["--size", f"{size[0]}x{size[1]}", "--color", "gray"]
            name += f" ({np.mean([path.stat().st_size for path in folder.iterdir()]) / 1000:.0f} kB)"
        (script, ours), _ = side_by_side(
            partial(run, sys.executable, ROOT / "tests/benchmarks/script.py", folder, theirs, *size),
            partial(run, *EIGENLENS, "analyze", folder, "--out", out, *options),
            rounds=inputs.rounds(3),
        )
        with np.load(theirs) as expected, np.load(out / "model.npz") as found:
            assert abs(found["scores"].shape[1] - expected["scores"].shape[1]) <= bool(size)
            values = expected["eigenvalues"]
            error = np.abs(found["eigenvalues"][: len(values)] / values - 1).max()
            # Two ways of shrinking a picture give slightly different pixels.
            assert error < (0.03 if size else 1e-5), error
            if not size:
                np.testing.assert_allclose(found["scores"], expected["scores"], atol=1e-3)
        line(name, f"{script:.1f} s", f"{ours:.2f} s", f"{script / ours:.1f}x", f"{error:.0e}")
