"""Confidence intervals."""


def wilson_interval(right: float, count: float, z: float = 1.959963984540054) -> tuple[float, float]:
    """Wilson's interval for a share; by default, of 95%."""
    middle = (right + z * z / 2) / (count + z * z)
    half = z * (right * (count - right) / count + z * z / 4) ** 0.5 / (count + z * z)
    return max(0.0, middle - half), min(1.0, middle + half)
