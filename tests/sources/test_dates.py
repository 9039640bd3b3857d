"""Test which columns are read as dates, and the values that they get."""

import numpy as np
import pytest

from engine.sources.tables.dates import parse_dates


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-03-04", "2024/3/5", "2024.03.06"], ["2024-03-04", "2024-03-05", "2024-03-06"]),
        (["20240304", "19991231"], ["2024-03-04", "1999-12-31"]),
        (["04.03.2024", "5.3.2024 7:05"], ["2024-03-04", "2024-03-05T07:05"]),
        (["4 Mar 2024", "17-February-2024", "May 4, 2024"], ["2024-03-04", "2024-02-17", "2024-05-04"]),
        (["01/02/2024", "13/04/2024"], ["2024-02-01", "2024-04-13"]),
        (["01/02/2024", "04/13/2024"], ["2024-01-02", "2024-04-13"]),
        (["01/01/2024", "2/2/2024"], ["2024-01-01", "2024-02-02"]),
        (
            ["2024-03-04T23:59:58.25Z", "1969-03-04 00:00:01,5"],
            ["2024-03-04T23:59:58.25", "1969-03-04T00:00:01.5"],
        ),
    ],
)
def test_dates_have_the_right_value(cells, expected):
    milliseconds = np.array(expected, "datetime64[ms]").astype(np.int64)
    np.testing.assert_array_equal(np.round(parse_dates(cells) * 86_400_000), milliseconds)


@pytest.mark.parametrize(
    "cells", [["01/02/2024", "03/04/2024"], ["13/04/2024", "04/13/2024"], ["01.02.2024", "04.13.2024"]]
)
def test_the_order_of_day_and_month_is_not_guessed(cells):
    assert parse_dates(cells) is None


@pytest.mark.parametrize(
    "text",
    [
        *("3", "May", "007", "A-1", "2024", "May 2024", "1.2.3", "12:30", "4 of 2024", "4 marks 2024"),
        *(
            "2024-13-01",
            "20241301",
            "30.02.2024",
            "2024-03-04 25:00",
            "202403041230",
            "0 May 2024",
            "45 May 2024",
        ),
    ],
)
def test_other_text_is_not_a_date(text):
    assert parse_dates([text]) is None
    assert parse_dates(["2024-03-04", text]) is None
