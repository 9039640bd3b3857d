"""Test columns on the command line: subsets, colours, the split and samples.csv."""

import json
import re
import shlex
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine import analyze
from engine.analysis.options import View
from engine.analysis.tool import make_figure
from engine.figures import drawing as d
from engine.figures.color_maps import color_table
from engine.figures.palette import rgb
from tests.made import lettering


@pytest.fixture
def sheet(pictures):
    lines = [
        f"{kind}/{n}.png,{'=FM'[n % 3]},{n * 10 - 20},2024-01-{n + 1:02},{int(n > 4)}"
        for kind in "abc"
        for n in range(8)
    ]
    Path("set/about.csv").write_text("\n".join(["file,sex,age,day,held", *lines]))
    Image.new("L", (6, 8)).save("set/a/0_mask.png")
    Path("set/b/broken.png").touch()


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        (["sex=F"], [1, 4, 7]),
        (["sex=F", "SEX=m"], [1, 2, 4, 5, 7]),
        (["sex=F", "age=20.."], [4, 7]),
        (["age=-20.0", "age=..-10"], [0, 1]),
        (["day=2024-01-03..2024-01-04"], [2, 3]),
        (["sex=="], [0, 3, 6]),
    ],
)
def test_where_selects_samples_by_column(where, numbers, sheet):
    assert analyze("set", where=where).files == [f"{kind}/{n}.png" for kind in "abc" for n in numbers]
    assert analyze("set", where=[*where, "class=b"], limit=2).files == [f"b/{n}.png" for n in numbers[:2]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--where colour=red", "Its columns are: sex, age"),
        ("--where sex=X", "It has: =, F, M"),
        ("--where age=old", "neither a number nor a range"),
        ("--split-column sex", "cannot be the split"),
        ("--scale", "these are images"),
    ],
)
def test_an_error_names_the_wrong_choice(options, words, sheet, eigenlens):
    assert words in eigenlens(f"analyze set --out out {options}", status=1)


def test_samples_csv_has_every_sample_and_column(sheet, eigenlens, rows):
    eigenlens(
        "analyze set --out out --figures none --where age=0.. "
        "--exclude c/7.png --assign a/2.png z --ignore-column held"
    )
    table = {row.pop("file"): row for row in rows(Path("out/samples.csv"))}
    assert table["a/2.png"] == {
        "class": "z",
        "sex": "M",
        "age": "0",
        "day": "2024-01-03",
        "folder": "a",
        "width": "6",
        "height": "8",
        "format": "PNG",
        "analysed": "true",
        "reason": "",
    }
    assert len(table) == 26 and (table["a/0.png"]["age"], table["a/0.png"]["sex"]) == ("-20", "'=")
    reasons = {file: table[file]["reason"] for file in ("a/1.png", "c/7.png", "a/0_mask.png", "b/broken.png")}
    assert list(reasons.values()) == [
        "it does not meet age=0..",
        "excluded",
        "a mask of a/0.png",
        "the file is empty",
    ]
    assert [file for file, row in table.items() if row["analysed"] == "true"] == [
        row["file"] for row in rows(Path("out/scores.csv"))
    ]


def test_outputs_inside_the_source_are_not_read_as_metadata(sheet, eigenlens):
    before = analyze("set")
    for _ in range(2):
        eigenlens("analyze set --out set/out --force --figures none --findings --compare --class-column sex")
    eigenlens("evaluate set --out set/tested --figures none --class-column sex")
    after = analyze("set")
    assert (after.classes, list(after.columns), after.notes) == (
        before.classes,
        list(before.columns),
        before.notes,
    )


def test_the_split_column_can_be_chosen(sheet, eigenlens):
    eigenlens("evaluate set --out out --figures none --split-column held")
    found = json.loads(Path("out/evaluation.json").read_bytes())
    assert (found["n_train"], found["n_test"]) == (15, 9)


def test_the_reports_command_has_the_new_options(sheet, eigenlens):
    eigenlens(
        "analyze set --out out --figures none --report --where sex=F --where sex=M --ignore */7.png "
        "--class-column sex"
    )
    line = unescape(re.search(r"<code>eigenlens (.*?)</code>", Path("out/report.html").read_text("utf-8"))[1])
    eigenlens("", *[word for word in shlex.split(line) if word != "--report"], "--figures", "none")
    assert Path("reproduced/samples.csv").read_bytes() == Path("out/samples.csv").read_bytes()


@pytest.mark.parametrize("name", ["scatter", "images", "dendrogram", "histogram", "distances", "residuals"])
@pytest.mark.parametrize("column", ["age", "day"])
def test_a_number_colours_every_figure_on_a_scale_with_a_bar(name, column, sheet):
    analysis = analyze("set").analysis
    drawing = make_figure(name, analysis, View(color_by=f"extra:{column}"))
    assert column in (texts := lettering(drawing)) and not drawing.legend.entries
    assert ("2024-01-08" in texts) == (column == "day")
    if name in ("scatter", "images"):
        points = drawing.plots[0].first(d.Points) if drawing.plots else None
        inks = rgb(
            [points.colors[code] for code in points.codes]
            if points
            else [tile.color for tile in drawing.tiles]
        )
        np.testing.assert_allclose(inks, color_table("viridis")[np.arange(24) % 8 * 254 // 7], atol=8)


@pytest.mark.parametrize("related", [True, False])
def test_a_component_is_said_to_follow_the_files_only_if_it_does(related, tmp_path):
    for seed in range(1 if related else 15):
        random = np.random.default_rng(seed)
        for number in range(14):
            side = 8 * (1 + number % 2)
            level = 60 * (number % 2) if related else random.integers(0, 60)
            image = Image.fromarray((random.integers(0, 20, (4, 4)) + level).astype(np.uint8))
            image.resize((side, side), Image.Resampling.BICUBIC).save(tmp_path / f"{number}.png")
        assert any("follows the files'" in note for note in analyze(tmp_path).notes) == related


def test_the_biplots_arrows_are_the_loadings(tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 5)) * (5, 4, 3, 2, 1)
    drawing = make_figure("biplot", analyze(values).analysis, View())
    tips = np.array([layer.end for layer in drawing.plots[0].layers if isinstance(layer, d.Arrow)])
    loadings = np.linalg.svd(values - values.mean(axis=0))[2][:2].T
    stretch = float(re.search(r"times ([0-9.]+)\.", drawing.note)[1])
    np.testing.assert_allclose(abs(tips), stretch * abs(loadings[np.argsort(-np.hypot(*loadings.T))]))
    assert drawing.plots[0].equal and "column 1" in lettering(drawing)
