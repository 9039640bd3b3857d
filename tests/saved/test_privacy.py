"""A saved analysis holds no values of left-out rows or ignored columns. The source restores them."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from engine.analysis.data.sample_table import exclusion_reasons
from engine.analysis.options import View
from engine.errors import InputError
from engine.pipeline import analyse
from engine.saved.opening import open_source
from engine.saved.writing import save

SECRET_SALARY = 987654.25
SECRET_BONUS = 31337.5
CHOICES = {
    "exclude": {"exclude": ("staff.csv#11",)},
    "where": {"where": ("salary=..5000",)},
    "classes": {"classes": ("a", "b")},
    "only": {"only": tuple(f"staff.csv#{row}" for row in range(9))},
    "limit": {"limit": 4, "exclude": ("staff.csv#0", "staff.csv#11")},
    "ignored condition": {"where": ("site=north pole",)},
}


@pytest.fixture
def staff(tmp_path):
    """Write a table in which the last row and the column "site" must stay secret."""
    random = np.random.default_rng(0)
    rows = [
        f"person {row},{age:.1f},{pay:.1f},{bonus:.1f},{'ab'[row % 2]},north pole"
        for row, (age, pay, bonus) in enumerate(random.normal((40, 3000, 90), (9, 300, 9), (11, 3)))
    ]
    rows.append(f"Secret Person,50.5,{SECRET_SALARY},{SECRET_BONUS},boss,south pole")
    (tmp_path / "staff.csv").write_text("\n".join(["name,age,salary,bonus,class,site", *rows]))
    return tmp_path / "staff.csv"


def saved(source, **settings):
    analysis = open_source(str(source), {"drop_column": ("bonus",), "ignore_column": ("site",)} | settings)
    save(analysis.analysis, View(), path := source.with_suffix(".eigenlens"))
    return analysis.analysis, path


def contents_of(path):
    """Return the file's text, and all the numbers in its arrays."""
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()[1:]]
        return archive.read("eigenlens.json").decode(), np.concatenate([one.ravel() for one in arrays])


def texts(labels):
    return labels.classes.texts(), {title: column.texts() for title, column in labels.columns.items()}


@pytest.mark.parametrize("choice", CHOICES)
def test_left_out_rows_and_ignored_columns_are_not_stored(staff, choice):
    _, path = saved(staff, **CHOICES[choice])
    text, numbers = contents_of(path)
    for secret in ("Secret Person", "boss", "south pole", "987654", "31337"):
        assert secret not in text
    assert ("north pole" in text) == (choice == "ignored condition")  # The user typed that condition.
    assert "person 1" in text and not np.isin([SECRET_SALARY, SECRET_BONUS], numbers).any()


@pytest.mark.parametrize("choice", CHOICES)
def test_the_source_restores_the_values_that_were_not_stored(staff, choice):
    before, path = saved(staff, **CHOICES[choice])
    opened = open_source(str(path), {})
    assert not opened.notes and opened.analysis.settings == before.settings
    assert texts(opened.analysis.labels) == texts(before.labels)
    assert opened.analysis.classes.names == before.classes.names


@pytest.mark.parametrize("choice", CHOICES)
def test_without_the_source_classes_can_be_edited_and_the_subset_stays(staff, choice):
    before, path = saved(staff, **CHOICES[choice])
    staff.unlink()
    alone = open_source(str(path), {"class_edits": (("staff.csv#1", "a"),)}).analysis
    assert alone.files() == before.files() and alone.classes.counts()["a"] == before.classes.counts()["a"] + 1
    assert exclusion_reasons(alone).texts() == exclusion_reasons(before).texts()
    with pytest.raises(InputError, match="needs the original"):
        analyse(replace(alone.settings, exclude=(), where=(), classes=(), only=(), limit=None), alone)


def test_an_ignored_column_of_numbers_is_neither_analysed_nor_stored(staff):
    analysis, path = saved(staff, ignore_column=("Salary",))
    assert analysis.dataset.feature_names == ("age",) and SECRET_SALARY not in contents_of(path)[1]


def test_saving_a_file_of_format_2_again_removes_its_private_values(unpack_release):
    home = unpack_release("663a8e0")
    (home / "staff.csv").unlink()
    assert '"person 2"' in contents_of(home / "table.eigenlens")[0]
    save(open_source(str(home / "table.eigenlens"), {}).analysis, View(), home / "again.eigenlens")
    assert '"person 2"' not in contents_of(home / "again.eigenlens")[0]
