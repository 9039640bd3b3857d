"""An edit stays with its sample, whatever happens to the source."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

QUICK = "--figures none --force"
ROWS = [f"{n % 5}.5,{n * n},{7 * n % 11},{'ab'[n % 2]}" for n in range(10)]


@pytest.fixture
def refit(eigenlens, rows):
    """Provide a function that refits and saves the analysis, and returns its classes and unplaced edits."""

    def refit(*more):
        refit.said = eigenlens(f"analyze a.eigenlens --refit --out out --save a.eigenlens {QUICK}", *more)
        unplaced = json.loads(Path("out/summary.json").read_bytes())["settings"].get("unplaced")
        return {row["file"]: row["class"] for row in rows(Path("out/scores.csv"))}, unplaced

    return refit


@pytest.fixture
def table(tmp_path, monkeypatch, eigenlens):
    def write(rows, header="x,y,z,class"):
        Path("t.csv").write_text("\n".join([header, *rows]))

    monkeypatch.chdir(tmp_path)
    write(ROWS)
    eigenlens(f"analyze t.csv --exclude t.csv#2 --assign t.csv#5 new --out out --save a.eigenlens {QUICK}")
    return write


@pytest.fixture
def folder(pictures, eigenlens):
    eigenlens(f"analyze set --exclude a/2.png --assign a/5.png new --out out --save a.eigenlens {QUICK}")


def edits_in(classes, names):
    return [name for name in names if name not in classes], [
        f for f, name in classes.items() if name == "new"
    ]


@pytest.mark.parametrize(
    ("lines", "excluded", "assigned"),
    [
        (["9,9,9,a", *ROWS], 3, 6),
        (ROWS[1:], 1, 4),
        (ROWS[::-1], 7, 4),
        (["9,9,9,a", *(row.replace("25", "26") for row in ROWS)], 3, 6),
    ],
    ids=["inserted", "deleted", "sorted", "corrected"],
)
def test_a_row_keeps_its_edits(table, refit, lines, excluded, assigned):
    table(lines)
    classes, unplaced = refit()
    assert edits_in(classes, [f"t.csv#{n}" for n in range(len(lines))]) == (
        [f"t.csv#{excluded}"],
        [f"t.csv#{assigned}"],
    )
    assert not unplaced


def test_rows_keep_their_edits_when_a_column_is_added(table, refit):
    table([f"{n * n % 7},{row}" for n, row in enumerate(ROWS[1:])], "w,x,y,z,class")
    assert edits_in(refit()[0], [f"t.csv#{n}" for n in range(9)]) == (["t.csv#1"], ["t.csv#4"])


def test_the_edits_of_deleted_rows_wait_for_them(table, refit):
    table([row for n, row in enumerate(ROWS) if n not in (2, 5)])
    classes, unplaced = refit()
    assert len(classes) == 8 and "new" not in classes.values() and "2 edits cannot be placed" in refit.said
    assert [edit["file"] for edit in unplaced] == ["t.csv#5", "t.csv#2"] and refit()[1] == unplaced
    table(ROWS[::-1])
    classes, unplaced = refit()
    assert edits_in(classes, [f"t.csv#{n}" for n in range(10)]) == (["t.csv#7"], ["t.csv#4"]) and not unplaced


def test_an_edit_that_could_be_either_of_two_rows_goes_to_neither(table, refit):
    table([*ROWS[:5], *ROWS[6:], "9,9,9,a", ROWS[5], ROWS[5]])
    classes, unplaced = refit()
    assert "new" not in classes.values() and len(unplaced) == 1


def test_a_frame_keeps_its_edits(tmp_path, monkeypatch, eigenlens, refit):
    monkeypatch.chdir(tmp_path)
    frames = np.random.default_rng(0).integers(0, 4000, (9, 8, 6), np.uint16)
    tifffile.imwrite("s.tif", frames[2:], photometric="minisblack")
    eigenlens(f"analyze s.tif --exclude s.tif#0 --assign s.tif#3 new --out out --save a.eigenlens {QUICK}")
    tifffile.imwrite("s.tif", frames, photometric="minisblack")
    assert edits_in(refit()[0], [f"s.tif#{n}" for n in range(9)]) == (["s.tif#2"], ["s.tif#5"])


def names():
    return sorted(path.relative_to("set").as_posix() for path in Path("set").rglob("*.*"))


def test_a_renamed_class_folder_keeps_its_edits(folder, refit):
    Path("set/a").rename("set/z")
    assert edits_in(refit()[0], names()) == (["z/2.png"], ["z/5.png"])


def test_a_subset_follows_its_renamed_class(folder, refit):
    refit("--classes", "a,b")
    Path("set/a").rename("set/z")
    assert set(refit()[0].values()) == {"b", "z"}


def test_files_that_swap_names_keep_their_own_edits(folder, refit):
    for old, new in (("2", "x"), ("5", "2"), ("x", "5")):
        Path(f"set/a/{old}.png").rename(f"set/a/{new}.png")
    assert edits_in(refit()[0], names()) == (["a/5.png"], ["a/2.png"])


def test_a_retouched_image_keeps_its_edit_but_a_replaced_image_does_not(folder, refit):
    with Image.open("set/a/2.png") as image:
        image.point(lambda value: value + 3).save("set/a/2.png")
    Image.fromarray(np.random.default_rng(5).integers(0, 256, (8, 6), np.uint8)).save("set/a/5.png")
    classes, unplaced = refit()
    assert edits_in(classes, names()) == (["a/2.png"], []) and unplaced[0]["file"] == "a/5.png"


def test_a_copy_does_not_take_an_edit(folder, refit):
    shutil.copy("set/a/2.png", "set/b/copy.png")
    shutil.copy("set/a/5.png", "set/a/0 copy.png")
    assert edits_in(refit()[0], names()) == (["a/2.png"], ["a/5.png"])


@pytest.mark.parametrize(
    "newcomer", [np.full((8, 6, 3), (9, 99, 0), np.uint8), np.full((8, 6), 999, np.uint16)]
)
def test_edits_survive_when_a_new_image_changes_how_all_are_read(folder, refit, newcomer):
    Image.fromarray(newcomer).save("set/b/9.png")
    Path("set/a").rename("set/z")
    assert edits_in(refit()[0], names()) == (["z/2.png"], ["z/5.png"])


def test_edits_follow_into_another_working_size(folder, refit):
    Path("set/a").rename("set/z")
    assert edits_in(refit("--size", "4x4")[0], names()) == (["z/2.png"], ["z/5.png"])


def test_an_edit_given_with_refit_names_the_source_as_it_is_now(table, refit):
    table(["9,9,9,a", *ROWS])
    assert edits_in(refit("--exclude", "t.csv#2")[0], [f"t.csv#{n}" for n in range(11)])[0] == [
        "t.csv#2",
        "t.csv#3",
    ]


def test_a_saved_table_opens_whole_after_a_row_is_inserted(table, eigenlens):
    table(["9,9,9,a", *ROWS])
    said = eigenlens(f"analyze a.eigenlens --out again {QUICK}")
    assert "1 new row" in said and "stand in" not in said
    assert Path("again/scores.csv").read_bytes() == Path("out/scores.csv").read_bytes()


def test_a_table_saved_by_the_last_release_keeps_its_row_edits(stored, eigenlens, rows, monkeypatch):
    monkeypatch.chdir(stored)
    header, *lines = Path("birds.csv").read_text().splitlines()
    Path("birds.csv").write_text("\n".join([header, "0,21,333,a,N", *lines]))
    eigenlens(f"analyze table.eigenlens --refit --out out {QUICK}")
    classes = {row["file"]: row["class"] for row in rows(Path("out/scores.csv"))}
    assert "birds.csv#3" not in classes and classes["birds.csv#6"] == "c" and len(classes) == 12


def test_an_image_saved_in_another_format_keeps_its_edit_and_is_reported(folder, refit):
    with Image.open("set/a/5.png") as image:
        image.save("set/a/5.jpg", quality=95)
    Path("set/a/5.png").unlink()
    assert edits_in(refit()[0], names()) == (["a/2.png"], ["a/5.jpg"])
    assert "Changed, but alike enough to keep their edits: a/5.jpg." in refit.said
    refit()
    assert "alike enough" not in refit.said
