"""Exporting from the window."""

import json

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from engine.analysis.tool import available_figures
from engine.core.catalog import ANALYZE_COMMAND
from gui.views.header import Header
from main import main


def test_the_window_and_the_command_line_export_the_same_numbers(user, tmp_path):
    user.enter(user.window.toolbar.k, 6)
    user.press("Ctrl+E")
    user.choose(user.dialog.format, "SVG")
    user.click(user.dialog.extras["report"])
    user.enter(user.dialog.folder, tmp_path / "window")
    assert {path.stem for path in (tmp_path / "window").glob("*.svg")} >= set(
        available_figures(user.analysis, ANALYZE_COMMAND)
    )
    assert (tmp_path / "window/report.html").exists()
    assert (
        main(["analyze", "example:hands", "-k", "6", "--figures", "none", "--out", str(tmp_path / "command")])
        == 0
    )
    ours, theirs = (np.load(tmp_path / name / "model.npz") for name in ("window", "command"))
    with ours, theirs:
        for name in ("eigenvalues", "components", "scores", "linkage"):
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-10)

    user.enter(user.window.toolbar.k, 7)
    user.press("Ctrl+E")
    user.enter(user.dialog.folder, tmp_path / "window")
    assert "is not empty" in user.dialog.text()
    user.answer("Cancel")
    assert json.loads((tmp_path / "window/summary.json").read_text())["k"] == 6


def test_an_export_keeps_and_names_a_file_that_the_user_changed(user, tmp_path):
    command = ["analyze", "example:hands", "--limit", "3", "--figures", "none", "--findings", "--out"]
    assert main([*command, str(tmp_path / "out")]) == 0
    edited = (tmp_path / "out/outliers.csv").read_bytes() + b"my own row\r\n"
    (tmp_path / "out/outliers.csv").write_bytes(edited)
    user.press("Ctrl+E")
    user.choose(user.dialog.format, "SVG")
    user.enter(user.dialog.folder, tmp_path / "out")
    assert "duplicates.csv" in user.dialog.text() and "outliers.csv" not in user.dialog.text()
    user.answer("Export Anyway")
    assert "Kept 1 file that you changed or added: outliers.csv." in user.dialog.text()
    user.answer("OK")
    assert (tmp_path / "out/outliers.csv").read_bytes() == edited
    assert not (tmp_path / "out/duplicates.csv").exists()


def test_one_figure_is_exported_at_a_chosen_size_and_one_table_as_csv(user, tmp_path):
    user.click(user.view("Projection").parent().findChild(Header).export)
    form = user.dialog
    user.choose(form.preset, "Other")
    for box, value in ((form.wide, 4), (form.high, 3), (form.dpi, 150)):
        user.enter(box, value, Qt.Key.Key_Tab)
    user.answer("Export")
    user.name_file(tmp_path / "mine")
    with Image.open(tmp_path / "mine.png") as image:
        assert image.size == (600, 450)
    user.tab("Scree")
    user.press("Ctrl+Shift+E")
    user.choose(user.dialog.format, "CSV")
    user.answer("Export")
    user.name_file(tmp_path / "numbers")
    assert (tmp_path / "numbers.csv").read_text("utf-8-sig").startswith("component,eigenvalue,ratio,ccr")


def test_a_figure_is_copied_to_the_clipboard(user):
    user.press("Ctrl+4")
    user.press("Ctrl+C")
    assert QGuiApplication.clipboard().image().width() > 600
    QGuiApplication.clipboard().clear()


def test_an_unwritable_folder_gets_a_message(user, tmp_path):
    (tmp_path / "file").write_text("")
    user.press("Ctrl+E")
    user.enter(user.dialog.folder, tmp_path / "file" / "inside")
    assert "cannot be written" in user.problem
    assert all(panel.filled for panel in user.panels())
