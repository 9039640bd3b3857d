import base64
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from PIL import Image

from engine.analysis.options import View
from engine.core.progress import silent
from engine.core.setting_types import Region
from engine.export.bundle import export_all
from engine.export.report.command import build_command
from engine.export.report.reproduce import find_reproducing_settings
from engine.pipeline import run
from engine.settings import Settings

SCRIPT = "<script>alert('x')</script>"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = set(), {}, []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts[self.lasttag] = self.texts.get(self.lasttag, "") + data


def assert_reproduced(words, eigenlens, same_settings=True):
    assert words[0] == "eigenlens"
    eigenlens("", *[word for word in words[1:] if word != "--report"], "--figures", "none")
    assert Path("reproduced/scores.csv").read_bytes() == Path("out/scores.csv").read_bytes()
    first, second = (
        json.loads(Path(folder, "summary.json").read_bytes()) for folder in ("out", "reproduced")
    )
    aside = {"notes": []} if same_settings else {"notes": [], "settings": {}}
    assert first | aside == second | aside


def test_the_report_is_self_contained_and_its_command_reproduces_it(pictures, eigenlens, tmp_path):
    broken = "a/&lt;broken.png" if sys.platform == "win32" else "a/<i>broken.png"
    Path("set", broken).write_bytes(b"\x89PNG\r\n\x1a\n")
    edits = ("--assign", "a/1.png", SCRIPT, "--exclude", "b/0.png")
    Path("edits.json").write_text(json.dumps({"class_edits": {"a/2.png": "-dash"}}))
    eigenlens("analyze --out out --figures none --report --edits edits.json", tmp_path / "set", *edits)
    page, source = Page(Path("out/report.html")), Path("out/report.html").read_text("utf-8")
    assert not page.tags & {"script", "link", "i", "iframe"} and "url(" not in source
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert sum(link.startswith("data:image/png") for link in page.links) >= 11
    assert str(tmp_path) not in source
    assert SCRIPT in page.texts["p"] and broken in page.texts["td"]
    k = json.loads(Path("out/summary.json").read_bytes())["k"]
    assert re.search(
        rf"We analysed 23 images in 5 classes\..*We kept {k} components.*Ward's", page.texts["p"]
    )
    assert not list(Path("out").glob("*.png")) and not Path("out/outliers.csv").exists()

    Path("edits.json").write_bytes(base64.b64decode(page.links[-1].partition(",")[2]))
    assert Path("edits.json").read_bytes() == Path("out/edits.json").read_bytes()
    assert_reproduced(shlex.split(page.texts["code"]), eigenlens)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "class_edits": (("a/0.png", 'it\'s, "so"'), ("a/1.png", "")),
            "classes": ('it\'s, "so"', "b"),
            "limit": 6,
        },
        {
            "only": ("a/1.png", "b/2.png", "c/3.png", "c/4.png"),
            "exclude": ("c/3.png",),
            "threshold": 0.1 + 0.2,
        },
        {"method": "2d2pca", "k": (3, 2), "distance": "columns", "linkage": "average", "clusters": 2},
        {"size": "9x9", "fit": "pad", "background": "#123456", "color": "rgb", "linkage": "none"},
        {"normalize": True, "align": True, "region": Region("ellipse", 0, 1, 6, 6), "labels": "mine.csv"},
    ],
)
def test_the_command_reproduces_every_setting(pictures, eigenlens, tmp_path, settings):
    Path("mine.csv").write_text("file,class\na/0.png,x\nb/0.png,y\n")
    analysis = run(Settings(str(tmp_path / "set"), **settings))
    export_all(analysis, View(), Path("out"), None)
    command = build_command(find_reproducing_settings(analysis, True, silent)[0])
    assert command.line == command.powershell
    Path("edits.json").write_bytes(command.edits or b"")
    assert_reproduced(shlex.split(command.line), eigenlens, "classes" not in settings)


def add_images():
    shutil.copy("set/a/0.png", "set/a/00.png")
    Image.new("L", (6, 8), 99).save("set/c/9.png")


def add_colour_image():
    Image.new("RGB", (6, 8), "red").save("set/b/9.png")


def add_labels_file():
    Path("set/labels.csv").write_text("file,class\na/0.png,x\nb/0.png,y\n")


@pytest.mark.parametrize(
    "change", [add_images, add_colour_image, add_labels_file, lambda: Path("set/b/0.png").unlink()]
)
@pytest.mark.parametrize("subset", ["", "--limit 3"])
def test_the_command_reproduces_the_analysis_after_the_source_has_changed(
    pictures, eigenlens, change, subset, monkeypatch
):
    monkeypatch.setattr("engine.export.report.sections.render", lambda drawings, *_: (b"" for _ in drawings))
    eigenlens(f"analyze set --out first --figures none --exclude b/0.png --save a.eigenlens {subset}")
    change()
    eigenlens("analyze a.eigenlens --out out --figures none --report")
    page = Page(Path("out/report.html"))
    assert "gives the same numbers" in page.texts["p"] and "another order" not in page.texts["p"]
    assert_reproduced(shlex.split(page.texts["code"]), eigenlens, False)


def test_no_command_is_promised_for_a_source_that_has_lost_a_sample(pictures, eigenlens):
    eigenlens("analyze set --out first --figures none --save a.eigenlens")
    Path("set/b/0.png").unlink()
    eigenlens("analyze a.eigenlens --out out --figures none --report")
    text = Page(Path("out/report.html")).texts["p"]
    assert "gives the same numbers" not in text and "now gives other numbers" in text


@pytest.mark.parametrize("shell", ["sh", "pwsh"])
def test_each_shell_reads_the_command_as_it_was_meant(shell, tmp_path):
    if not shutil.which(shell) or sys.platform == "win32":
        pytest.skip(f"needs {shell} and a POSIX system")
    (tmp_path / "eigenlens").write_text('#!/bin/sh\nprintf "%s\\0" "$@"')
    (tmp_path / "eigenlens").chmod(0o755)
    names = [
        "my set",
        "Bob's",
        "Bob\u2019s $5",
        "a,b",
        "t.csv#3",
        "@x",
        "(1);&|",
        "1kb",
        "007",
        "é*",
        "`a`",
        "a\\b",
    ]
    lines, meant = [], []
    for name in names:
        command = build_command(Settings(name, background="#123456", region=Region("rect", 1, 2, 3, 4)))
        lines.append(command.line if shell == "sh" else command.powershell)
        meant += [
            "analyze",
            name,
            "--out",
            "reproduced",
            "--background",
            "#123456",
            "--region",
            "rect:1,2,3,4",
        ]
    (script := tmp_path / "lines.ps1").write_text("\n".join(lines), "utf-8")
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "POWERSHELL_TELEMETRY_OPTOUT": "1"}
    done = subprocess.run([shell, script], env=os.environ | path, capture_output=True, check=True)
    assert done.stdout.decode().split("\0")[:-1] == meant
