import pytest

from engine.core.phrases import format_percent


@pytest.mark.parametrize(
    ("share", "digits", "text"),
    [
        (0.8, 0, "80%"),
        (0.8762, 1, "87.6%"),
        (0.996, 0, "99.6%"),
        (0.99997, 1, "99.997%"),
        (1 / 3000, 0, "0.03%"),
        (1 - 1e-12, 1, "100.0%"),
        (-1e-12, 0, "0%"),
    ],
)
def test_percentages_are_not_rounded_to_0_or_100(share, digits, text):
    assert format_percent(share, digits) == text
