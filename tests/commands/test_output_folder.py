"""An output folder holds the files of one complete run, and the user's own files are kept."""

import hashlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.export import bundle
from engine.export.previous_run import RECORD_FILE

QUICK = "--dpi 30"
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def contents(folder="out"):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def read_tree(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def edit_in_place(path):
    """Change the last byte, and keep the size and the modification time."""
    path, status = Path(path), Path(path).stat()
    path.write_bytes(content := path.read_bytes()[:-1] + b"!")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return content


def test_a_run_without_mistakes_removes_the_earlier_mistakes_figure(pictures, eigenlens):
    eigenlens(f"evaluate set --out out {QUICK} --assign a/0.png b")
    assert "mistakes.png" in contents()
    eigenlens(f"evaluate set --out out {QUICK} --force")
    assert "mistakes.png" not in contents() and "confusion.png" in contents()


@pytest.mark.parametrize("form", ["png", "svg", "pdf"])
def test_every_file_of_an_earlier_run_is_removed(pictures, eigenlens, form):
    Path("set/a/copy.png").write_bytes(Path("set/a/0.png").read_bytes())
    Path("table.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    earlier = [
        ("analyze set --method 2d2pca --findings --compare --assign a/1.png b --save a.eigenlens",),
        ("evaluate set --assign a/1.png b",),
        ("project a.eigenlens set/b",),
        ("analyze table.csv", *(["--report", "--assign", "table.csv#0", ""] if form == "png" else [])),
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


def test_an_edited_table_and_a_table_that_only_looks_like_ours_stay(pictures, eigenlens):
    Path("table.csv").write_text("a,b\n1,2\n3,5\n4,4\n")
    eigenlens("analyze table.csv --out out --figures none --write prepared --write rebuilt")
    mine = {
        "prepared.csv": Path("out/prepared.csv").read_bytes().replace(b"\r\n", b",my notes\r\n"),
        "residual.csv": b"\xef\xbb\xbffile,class,weight\r\n1.png,a,3\r\n",
    }
    for name, content in mine.items():
        Path("out", name).write_bytes(content)
    for _ in range(2):
        messages = eigenlens("analyze table.csv --out out --figures none --force")
        assert mine.items() <= contents().items() and "rebuilt.csv" not in contents()
        assert "Kept 1 file that you changed or added: prepared.csv." in messages


@pytest.mark.parametrize("command", ["evaluate set", "project a.eigenlens set/b"])
def test_every_command_names_the_files_that_it_keeps(pictures, eigenlens, command):
    eigenlens("analyze set --out out --figures none --save a.eigenlens")
    edited = edit_in_place("out/variance.csv")
    messages = eigenlens(f"{command} --out out --figures none --force")
    assert "you changed or added: variance.csv." in messages and contents()["variance.csv"] == edited


def test_nothing_is_said_to_be_kept_if_nothing_was_changed(pictures, eigenlens):
    for _ in range(2):
        assert eigenlens("analyze set --out out --figures none --force --write rebuilt --write cleaned") == ""
    assert "kept" not in contents()


def test_the_record_has_the_checksum_of_each_file(pictures, eigenlens):
    eigenlens("analyze set --out", Path("out").absolute(), "--figures", "none", "--write", "rebuilt")
    files = read_tree()
    record = json.loads(files.pop(RECORD_FILE))
    assert record == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def test_only_the_unchanged_files_of_a_written_folder_are_removed(pictures, eigenlens):
    eigenlens("analyze set --out out --figures none --write rebuilt")
    edited = edit_in_place("out/rebuilt/a/0.png")
    Path("out/rebuilt/b/notes.txt").write_bytes(b"mine")
    messages = eigenlens("analyze set --out out --figures none --force")
    assert read_tree("out/rebuilt") == {"a/0.png": edited, "b/notes.txt": b"mine"}
    assert "rebuilt/a/0.png, rebuilt/b/notes.txt" in messages and not Path("out/rebuilt/c").exists()


@pytest.mark.parametrize("kind", ["rebuilt", "cleaned"])
def test_a_changed_file_makes_way_for_a_new_output_and_is_not_lost(pictures, eigenlens, kind):
    line = f"analyze set --figures none --force --write {kind} --limit 4 --out"
    eigenlens(line, "fresh")
    eigenlens(f"analyze set --figures none --write {kind} --out out")
    for kept in ("kept", "kept (2)"):
        edited = {name: edit_in_place(f"out/{name}") for name in (f"{kind}/a/0.png", "scores.csv")}
        Path("out", kind, "notes.txt").write_bytes(b"mine")
        messages = eigenlens(line, "out")
        assert read_tree(f"out/{kept}") == edited and f"'{kept}'" in messages
        assert read_tree(f"out/{kind}") == read_tree(f"fresh/{kind}") | {"notes.txt": b"mine"}
        assert contents()["scores.csv"] == contents("fresh")["scores.csv"]


def test_a_folder_without_a_record_has_files_of_the_same_name_replaced(pictures, eigenlens):
    """Release 0.2.0 wrote no record, but listed the file sizes and times in each folder of images."""
    eigenlens("analyze set --out out --figures none --findings --write rebuilt")
    Path("out", RECORD_FILE).unlink()
    statuses = {name: Path("out/rebuilt", name).stat() for name in read_tree("out/rebuilt")}
    listing = {name: [status.st_size, int(status.st_mtime)] for name, status in statuses.items()}
    Path("out/rebuilt/.eigenlens-written").write_text(json.dumps(listing))
    Path("out/rebuilt/a/0.png").write_bytes(b"retouched")
    for folder in ("out", "fresh"):
        eigenlens(f"analyze set --out {folder} --figures none --force --write rebuilt --limit 4")
    assert read_tree("out/rebuilt") == read_tree("fresh/rebuilt") and "outliers.csv" in contents()
    assert contents()["scores.csv"] == contents("fresh")["scores.csv"]
    assert read_tree("out/kept/rebuilt") == {"a/0.png": b"retouched"} and "scores.csv" in read_tree(
        "out/kept"
    )


def test_a_users_file_with_the_name_of_an_output_is_kept(pictures, eigenlens):
    Path("out").mkdir()
    Path("out/scores.csv").write_bytes(b"mine")
    eigenlens("analyze set --out out --figures none --force")
    assert read_tree("out/kept") == {"scores.csv": b"mine"} and b"pc1" in contents()["scores.csv"]


@pytest.mark.parametrize(
    "record", [b"", b"\xff{", b"[1]", b'{"outliers.csv": null}', b"[" * 10**5], ids=range(5)
)
def test_a_damaged_record_removes_nothing(pictures, eigenlens, record):
    eigenlens("analyze set --out out --figures none --findings")
    Path("out", RECORD_FILE).write_bytes(record)
    eigenlens("analyze set --out out --figures none --force")
    assert "outliers.csv" in contents() and "scores.csv" in json.loads(contents()[RECORD_FILE])


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_record_does_not_reach_outside_its_folder(pictures, eigenlens):
    Path("elsewhere").mkdir()
    Path("elsewhere/mine.txt").write_bytes(b"mine")
    Path("out").mkdir()
    Path("out/link").symlink_to("../elsewhere")
    names = ["../elsewhere/mine.txt", str(Path("elsewhere/mine.txt").absolute()), "link/mine.txt", "link", ""]
    Path("out", RECORD_FILE).write_text(json.dumps(dict.fromkeys(names, hashlib.sha256(b"mine").hexdigest())))
    eigenlens("analyze set --out out --figures none --force")
    assert Path("out/link/mine.txt").read_bytes() == b"mine"
    assert "mine.txt" not in Path("out", RECORD_FILE).read_text()


@pytest.mark.parametrize("moves", range(0, 16, 3))
def test_an_interruption_puts_changed_files_back(pictures, eigenlens, monkeypatch, moves):
    def rename(source, target, real=os.rename):
        real(source, target)
        if next(count) == moves:
            raise KeyboardInterrupt

    line = "analyze set --out out --figures none --force --write rebuilt --limit 2"
    eigenlens(line)
    edit_in_place("out/rebuilt/a/0.png")
    before, count = (contents(), read_tree()), iter(range(100))
    monkeypatch.setattr(os, "rename", rename)
    eigenlens(line, "-k", 1, status=130)
    assert (contents(), read_tree()) == before


def test_a_users_image_that_is_named_like_a_figure_is_a_sample(pictures, eigenlens, rows):
    Path("set/d").mkdir()
    Path("set/d/scatter.png").write_bytes(Path("set/a/0.png").read_bytes())
    Path("set/d/summary.json").write_text('{"n_samples": 1}')
    for figures in ("png", "svg", "none"):
        messages = eigenlens(f"analyze set --out set/{figures} --figures {figures} {QUICK}")
        assert len(rows(Path("set", figures, "scores.csv"))) == 25 and "Skipped" not in messages


def test_an_earlier_output_that_is_now_the_source_stays(pictures, eigenlens):
    eigenlens("analyze set --out out --figures none")
    eigenlens("evaluate out/scores.csv --out out --force --figures none")
    assert "scores.csv" in contents() and "variance.csv" not in contents()


@pytest.mark.parametrize("name", ["distances.csv", "scores.csv", "variance.csv"])
def test_a_locked_file_leaves_the_earlier_run_whole(pictures, eigenlens, monkeypatch, name):
    def refuse_locked_file(move):
        def moved(source, target):
            if Path("out", name) in (Path(source), Path(target)):
                raise PermissionError(13, "Permission denied")
            move(source, target)

        return moved

    eigenlens("analyze set --out out --figures none --findings")
    before = contents()
    with Path("out", name).open("rb"):  # On Windows, opening the file locks it.
        for move in () if sys.platform == "win32" else ("rename", "replace"):
            monkeypatch.setattr(os, move, refuse_locked_file(getattr(os, move)))
        messages = eigenlens("analyze set --out out --figures none --force -k 1", status=1)
    assert contents() == before and name in messages and "Close it" in messages and ".part" not in messages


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


def test_a_run_that_is_interrupted_while_drawing_leaves_nothing(pictures, eigenlens, monkeypatch):
    def render(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(bundle, "render", render)
    eigenlens("analyze set --out deep/out", status=130)
    assert not Path("deep").exists()


def test_a_folder_with_the_name_of_an_output_file_stops_the_run(pictures, eigenlens):
    Path("out/summary.json/inner").mkdir(parents=True)
    assert "is a folder" in eigenlens("analyze set --out out --force --figures none", status=1)
    assert contents() == {"summary.json": False} and Path("out/summary.json/inner").exists()


def test_leftovers_of_a_killed_run_are_removed(pictures, eigenlens):
    for part in ("old", "new/half"):
        Path("out/.eigenlens-99999999-0123456789ab.part", part).mkdir(parents=True)
    eigenlens("analyze set --out out --figures none")
    assert "scores.csv" in contents() and not list(Path("out").glob(".*.part"))


def test_an_unwritable_folder_is_refused_at_once(pictures, eigenlens):
    closed = "/proc" if sys.platform == "linux" else "Z:/proc"  # Wine shows /proc as Z:/proc.
    if not Path(closed).is_dir():
        pytest.skip("needs a folder that takes no files")
    assert "cannot be written" in eigenlens("analyze set --out", f"{closed}/out", status=1)


@on_windows
def test_an_absent_drive_gets_a_message(pictures, eigenlens):
    drive = next(f"{letter}:" for letter in "QRSTUVW" if not Path(f"{letter}:/").exists())
    assert "not there" in eigenlens("analyze set --out", rf"{drive}\out", status=1)
    assert "not there" in eigenlens("analyze set --out out --save", rf"{drive}\a.eigenlens", status=1)
    assert "does not exist" in eigenlens("analyze --out out", rf"{drive}\set", status=1)
