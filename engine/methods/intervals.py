"""Confidence intervals."""


def wilson_interval(successes: float, count: float, z: float = 1.959963984540054) -> tuple[float, float]:
    """Return Wilson's confidence interval for a proportion. The default `z` gives a 95% interval."""
    middle = (successes + z * z / 2) / (count + z * z)
    half_width = z * (successes * (count - successes) / count + z * z / 4) ** 0.5 / (count + z * z)
    return max(0.0, middle - half_width), min(1.0, middle + half_width)
