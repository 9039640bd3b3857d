"""An output folder holds one whole run."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.export import bundle

QUICK = "--dpi 30"
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def contents(folder="out"):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def test_a_perfect_result_leaves_no_old_mistakes(pictures, eigenlens):
    eigenlens(f"evaluate set --out out {QUICK} --assign a/0.png b")
    assert "mistakes.png" in contents()
    eigenlens(f"evaluate set --out out {QUICK} --force")
    assert "mistakes.png" not in contents() and "confusion.png" in contents()


@pytest.mark.parametrize("form", ["png", "svg", "pdf"])
def test_every_file_of_an_earlier_run_goes(pictures, eigenlens, form):
    Path("set/a/copy.png").write_bytes(Path("set/a/0.png").read_bytes())
    Path("table.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    earlier = [
        ("analyze set --method 2d2pca --findings --compare --assign a/1.png b --save a.eigenlens",),
        ("evaluate set --assign a/1.png b",),
        ("project a.eigenlens set/b",),
        ("analyze table.csv", *["--report", "--assign", "table.csv#0", ""] * (form == "png")),
    ]
    eigenlens("evaluate set --out fresh --figures none")
    eigenlens("analyze set --out other --figures none")
    for line, *more in earlier:
        eigenlens(f"{line} --out out --force {QUICK} --figures {form}", *more)
        command, clean = ("analyze", "other") if line.startswith("evaluate") else ("evaluate", "fresh")
        eigenlens(f"{command} set --out out --force --figures none")
        assert contents() == contents(clean)


def test_the_users_own_files_stay_whatever_their_names(pictures, eigenlens):
    eigenlens("analyze set --out out --figures none --findings")
    annotated = Path("out/outliers.csv").read_bytes().replace(b"\r\n", b",my notes\r\n", 1)
    mine = {"outliers.csv": annotated, "report.html": b"<p>Mine", "edits.json": b'{"exclude": ["a/0.png"]}'}
    for name, content in mine.items():
        Path("out", name).write_bytes(content)
    Image.new("L", (4, 4)).save("out/mistakes.png")
    np.savez("out/model.npz", weights=[1])
    mine |= {name: contents()[name] for name in ("mistakes.png", "model.npz")}
    eigenlens("evaluate set --out out --force --figures none --edits out/edits.json")
    assert mine.items() <= contents().items() and "suspects.csv" not in contents()


def test_an_earlier_output_that_is_now_the_source_stays(pictures, eigenlens):
    eigenlens("analyze set --out out --figures none")
    eigenlens("evaluate out/scores.csv --out out --force --figures none")
    assert "scores.csv" in contents() and "variance.csv" not in contents()


@pytest.mark.parametrize("name", ["distances.csv", "scores.csv", "variance.csv"])
def test_a_locked_file_leaves_the_earlier_run_whole(pictures, eigenlens, monkeypatch, name):
    def refusing(move):
        def moved(source, target):
            if Path("out", name) in (Path(source), Path(target)):
                raise PermissionError(13, "Permission denied")
            move(source, target)

        return moved

    eigenlens("analyze set --out out --figures none --findings")
    before = contents()
    with Path("out", name).open("rb"):  # which on Windows is the lock itself
        for move in ("rename", "replace") * (sys.platform != "win32"):
            monkeypatch.setattr(os, move, refusing(getattr(os, move)))
        said = eigenlens("analyze set --out out --figures none --force -k 1", status=1)
    assert contents() == before and name in said and "Close it" in said and ".part" not in said


@pytest.mark.parametrize("moves", range(12))
def test_an_interruption_at_any_move_leaves_the_earlier_run(pictures, eigenlens, monkeypatch, moves):
    def rename(source, target, real=os.rename):
        real(source, target)
        if next(count) == moves:
            raise KeyboardInterrupt

    eigenlens("analyze set --out out --figures none --findings")
    before, count = contents(), iter(range(100))
    monkeypatch.setattr(os, "rename", rename)
    eigenlens("analyze set --out out --figures none --force -k 1", status=130)
    assert contents() == before


def test_a_run_that_is_stopped_among_its_figures_leaves_nothing(pictures, eigenlens, monkeypatch):
    def render(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(bundle, "render", render)
    eigenlens("analyze set --out deep/out", status=130)
    assert not Path("deep").exists()


def test_a_folder_in_a_files_place_changes_nothing(pictures, eigenlens):
    Path("out/summary.json/inner").mkdir(parents=True)
    assert "is a folder" in eigenlens("analyze set --out out --force --figures none", status=1)
    assert contents() == {"summary.json": False} and Path("out/summary.json/inner").exists()


def test_what_a_killed_run_left_does_not_fill_a_folder(pictures, eigenlens):
    for part in ("old", "new/half"):
        Path("out/.eigenlens-99999999-0123456789ab.part", part).mkdir(parents=True)
    eigenlens("analyze set --out out --figures none")
    assert "scores.csv" in contents() and not list(Path("out").glob(".*"))


def test_a_folder_that_takes_no_files_is_refused_at_once(pictures, eigenlens):
    closed = "/proc" if sys.platform == "linux" else "Z:/proc"  # as Wine has it
    if not Path(closed).is_dir():
        pytest.skip("needs a folder that takes no files")
    assert "cannot be written" in eigenlens("analyze set --out", f"{closed}/out", status=1)


@on_windows
def test_an_absent_drive_gets_a_message(pictures, eigenlens):
    drive = next(f"{letter}:" for letter in "QRSTUVW" if not Path(f"{letter}:/").exists())
    assert "not there" in eigenlens("analyze set --out", rf"{drive}\out", status=1)
    assert "not there" in eigenlens("analyze set --out out --save", rf"{drive}\a.eigenlens", status=1)
    assert "does not exist" in eigenlens("analyze --out out", rf"{drive}\set", status=1)
