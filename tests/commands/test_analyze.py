import json
import os
import signal
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import main
from engine.core.setting_types import Region
from tests.drawn import scene, write_scenes

QUICK = "analyze set --out out --figures none"
FIGURES = ["images", "eigenimages", "ccr", "scatter", "dendrogram", "reconstruction", "histogram", "scree"]
FIGURES += ["build_up", "scatter_grid"]
OUT = Path("out")


def summary(folder=OUT):
    return json.loads((folder / "summary.json").read_bytes())


def test_the_outputs_agree_with_scikit_learn_and_scipy(pictures, eigenlens, rows):
    assert eigenlens("analyze set --out out --dpi 40 --threshold 0.97") == ""
    tables = ["summary.json", "variance.csv", "scores.csv", "distances.csv", "samples.csv", "model.npz"]
    assert {path.name for path in OUT.glob("[!.]*")} == {
        *tables,
        *(f"{n}.png" for n in [*FIGURES, "distances"]),
    }
    values = pictures.reshape(24, -1)
    whole, reference = PCA().fit(values), PCA(0.97).fit(values)
    scores, k, found = reference.transform(values), reference.n_components_, summary()
    assert (found["k"], found["n_samples"], found["shape"], found["skipped"]) == (k, 24, [8, 6], [])
    assert found["classes"] == {"a": 8, "b": 8, "c": 8} and found["tree"]["grouped"] is False
    np.testing.assert_allclose(found["eigenvalues"], whole.explained_variance_[:23])
    ccr = [float(row["ccr"]) for row in rows(OUT / "variance.csv")]
    np.testing.assert_allclose(ccr, whole.explained_variance_ratio_.cumsum()[:23])
    table = rows(OUT / "scores.csv")
    assert list(table[0]) == ["file", "class", "cluster", *(f"pc{n + 1}" for n in range(k))]
    assert table[8]["file"] == "b/0.png" and len({(row["class"], row["cluster"]) for row in table}) == 3
    np.testing.assert_allclose(
        [[float(x) for x in list(row.values())[3:]] for row in table], scores, atol=1e-8
    )
    distances = [[float(x) for x in list(row.values())[1:]] for row in rows(OUT / "distances.csv")]
    np.testing.assert_allclose(distances, cdist(scores, scores), atol=1e-8)
    with np.load(OUT / "model.npz") as model:
        np.testing.assert_allclose(model["components"], reference.components_, atol=1e-9)
        np.testing.assert_allclose(model["mean"], reference.mean_)
        np.testing.assert_allclose(model["linkage"], linkage(scores, "ward"))


@pytest.mark.parametrize("method", ["2dpca", "2d2pca"])
def test_the_model_of_a_2d_method_rebuilds_the_images(pictures, eigenlens, method):
    eigenlens(f"{QUICK} --method {method} --threshold 1 --distance columns")
    assert (
        summary()["k"] == (6 if method == "2dpca" else [8, 6]) and summary()["tree"]["linkage"] == "average"
    )
    assert ("row_eigenvalues" in summary()) == (method == "2d2pca")
    with np.load(OUT / "model.npz") as model:
        left = model["row_components"].T if method == "2d2pca" else np.eye(8)
        np.testing.assert_allclose(
            left @ model["scores"] @ model["components"] + model["mean"], pictures, atol=1e-9
        )


def test_a_table_has_its_own_figure_and_covariance(pictures, eigenlens, rows):
    eigenlens("analyze example:points --out out --figures svg --linkage none --figure-size 5x3")
    assert b'width="360pt"' in (OUT / "axes.svg").read_bytes() and not (OUT / "dendrogram.svg").exists()
    matrix = [[float(row["x"]), float(row["y"])] for row in rows(OUT / "covariance.csv")]
    np.testing.assert_allclose(np.linalg.eigvalsh(matrix)[::-1], summary()["eigenvalues"])


def test_skipped_files_and_notes_are_printed(pictures, eigenlens, tmp_path):
    Path("set/a/broken.png").write_bytes(Path("set/a/0.png").read_bytes()[:50])
    told = eigenlens(f"{QUICK} -k 99 --labels none --findings")
    assert "a/broken.png" in told and "23 components are used" in told and "no classes" in told
    assert summary()["skipped"][0]["file"] == "a/broken.png" and len(summary()["notes"]) == 2
    assert str(tmp_path) not in (OUT / "summary.json").read_text()


@pytest.mark.parametrize(
    "wrong",
    """--threshold=80 --threshold=nan -k=0 -k=3x3 --size=big --region=1,2,3 --region=0,0,0,4 --limit=-1 --nope
    --method=lda --distance=columns --background=nocolour --save=x.png --classes= --axes=1 --out=
    --figures=png|--dpi=99999 --method=2dpca|--distance=columns|--linkage=ward""".split(),  # noqa: SIM905
)
def test_wrong_usage_is_status_2(pictures, eigenlens, wrong):
    assert len(eigenlens(QUICK, *wrong.split("|"), status=2).splitlines()) == 2
    assert not OUT.exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("analyze nowhere --out out", "nowhere does not exist"),
        ("analyze nowhere.eigenlens --out out", "does not exist"),
        ("analyze set/a/0.png --out out", "only one image"),
        ("analyze nowhere --out set", "set is not empty"),
        ("analyze nowhere --out set/a/0.png/x", "is a file"),
        (f"{QUICK} --save set/a/0.png/x.eigenlens", "is a file"),
        (f"{QUICK} --classes z", 'no class "z"'),
        (f"{QUICK} --exclude z.png", 'no sample "z.png"'),
        (f"{QUICK} --assign z.png a", 'no sample "z.png"'),
        (f"{QUICK} --select z.png", "z.png"),
        (f"{QUICK} --axes 1,99", "no component 99"),
        (f"{QUICK} --color-by site", "site"),
        (f"{QUICK} --edits set/a/0.png", "no edits file"),
        (f"{QUICK} --images set", "saved analysis"),
        ("analyze example:points --out out --compare", "table"),
        ("evaluate set --out out --labels none", "no classes"),
        ("project set set --out out", "no saved analysis"),
    ],
)
def test_unusable_input_is_status_1_and_writes_nothing(pictures, eigenlens, line, words):
    told = eigenlens(line, status=1)
    assert words in told and len(told.splitlines()) <= 2 and not OUT.exists()


@pytest.mark.parametrize("figures", ["png", "svg"])
def test_an_export_into_the_source_folder_is_not_read_back(pictures, eigenlens, figures):
    eigenlens(f"analyze set --out set --force --dpi 30 --figures {figures} --findings --save set/a.eigenlens")
    eigenlens(f"analyze set --out set --force --dpi 30 --figures {figures}")
    eigenlens(QUICK)
    assert (summary()["n_samples"], summary()["skipped"]) == (24, [])


@pytest.mark.parametrize("clash", ["image", "link", "labels", "table"])
def test_a_source_file_is_never_overwritten(pictures, eigenlens, clash):
    OUT.mkdir()
    line, own = "analyze set --out out --force", OUT / "scores.csv"
    if clash == "image":
        line, own = "analyze set --out set/../set --force", Path("set/a/0.png").rename("set/scatter.png")
    elif clash == "link":
        if sys.platform == "win32":
            pytest.skip("Windows makes links only for administrators")
        own = Path("set/a/0.png").rename(OUT / "ccr.png")
        Path("set/a/0.png").symlink_to(own.absolute())
    elif clash == "labels":
        line += " --labels out/scores.csv"
        own.write_text("file,class\na/0.png,x\n")
    else:
        line = "analyze out/scores.csv --out out --force"
        own.write_text("x,y\n1,2\n3,5\n4,4\n")
    before = own.read_bytes()
    assert "never overwritten" in eigenlens(line, status=1)
    assert own.read_bytes() == before and not (own.parent / "summary.json").exists()


def test_an_image_named_like_a_figure_survives_a_second_export(pictures, eigenlens):
    before = Path("set/a/0.png").rename("set/scatter.png").read_bytes()
    eigenlens("analyze set --out set --force --figures none")
    assert "never overwritten" in eigenlens("analyze set --out set --force", status=1)
    assert Path("set/scatter.png").read_bytes() == before


def test_the_view_options_reach_the_figures(pictures, eigenlens):
    eigenlens(
        "analyze set --out out --figures svg --axes 3,9 --component 4 --select c/7.png --color-by cluster"
    )
    assert "PC9 (" in (OUT / "scatter.svg").read_text("utf-8") and "Cluster" in (
        OUT / "scatter.svg"
    ).read_text("utf-8")
    assert "PC4 (" in (OUT / "histogram.svg").read_text("utf-8")
    assert "c/7.png" in (OUT / "reconstruction.svg").read_text("utf-8")


def test_the_duplicate_threshold_decides_the_list_and_is_in_the_reports_command(
    eigenlens, rows, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_scenes(Path("scenes"))
    scene(0).save("scenes/a/copy.jpg", quality=50)
    eigenlens("analyze scenes --out usual --findings --dpi 40")
    assert [row["file"] for row in rows(Path("usual/duplicates.csv"))] == ["a/0.png", "a/copy.jpg"]
    eigenlens("analyze scenes --out exact --findings --report --dpi 40 --duplicate-threshold 1")
    assert not rows(Path("exact/duplicates.csv"))
    assert "--duplicate-threshold 1.0" in Path("exact/report.html").read_text("utf-8")


def test_findings_and_the_comparison(pictures, eigenlens, rows):
    Path("set/b/copy.png").write_bytes(Path("set/b/1.png").read_bytes())
    Image.fromarray(np.eye(8, 6, dtype=np.uint8) * 255).save("set/c/odd.png")
    eigenlens(f"{QUICK} --findings --compare --assign a/3.png b")
    assert [list(row.values()) for row in rows(OUT / "duplicates.csv")] == [
        ["1", "b/1.png", "exact", "", "1.000"],
        ["1", "b/copy.png", "exact", "", "1.000"],
    ]
    assert rows(OUT / "outliers.csv")[0]["file"] == "c/odd.png"
    assert ["a/3.png", "b", "a"] in [list(row.values())[:3] for row in rows(OUT / "suspects.csv")[:2]]
    compared = rows(OUT / "compare.csv")
    assert [row["method"] for row in compared] == ["pca", "2dpca", "2d2pca"] * 3
    assert int(compared[0]["k"]) == summary()["k"]


def test_the_window_gets_the_settings_that_were_given(monkeypatch):
    calls = []
    monkeypatch.setitem(sys.modules, "gui.app", types.SimpleNamespace(launch=lambda *a: calls.append(a) or 7))
    assert main.main([]) == 7
    main.main(
        ["x", "--method", "2d2pca", "-k", "3x4", "--region", "1,2,3,4", "--classes", '"a,b", c', "--align"]
    )
    given = {"method": "2d2pca", "k": (3, 4), "region": Region("rect", 1, 2, 3, 4), "align": True}
    assert calls == [(None, {}), ("x", given | {"classes": ("a,b", "c")})]


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [("--help", "numpy"), ("--version", "numpy"), (QUICK, "PySide6 pyqtgraph gui matplotlib scipy tqdm")],
)
def test_unneeded_modules_are_not_imported(pictures, line, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", main.__file__, *line.split()], capture_output=True, text=True
    )
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert done.returncode == 0 and "argparse" in imported and not imported & set(unwanted.split())


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_is_clean(pictures):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, main.__file__, "analyze", "set", "--out", "out", "--dpi", "600"]
    with subprocess.Popen(
        command, stderr=theirs, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        os.close(theirs)
        told = b""
        while b"Drawing figures" not in told:
            told += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        while b"Interrupted" not in told:
            told += os.read(ours, 1000)
    os.close(ours)
    assert process.returncode == 130 and b"Traceback" not in told and not list(OUT.glob(".*"))


def test_orl_gives_the_reference_values(data, tmp_path, eigenlens):
    eigenlens("analyze --figures none --out", tmp_path, data / "orl")
    assert summary(tmp_path)["k"] == 44
    np.testing.assert_allclose(summary(tmp_path)["eigenvalues"][:3], [43.4281, 31.8299, 16.8711], atol=5e-5)


def test_statistical_tests_are_written_and_reported(pictures, eigenlens, rows):
    eigenlens("analyze set --out out --dpi 40 --tests --ellipses --report")
    found, page = json.loads(Path("out/tests.json").read_text()), Path("out/report.html").read_text("utf-8")
    assert found["components_above_noise"] == 2 and found["groups"]["p"] == 0.001
    assert found["groups"]["permutations"] == 999 and len(found["groups"]["pairs"]) == 3
    first = rows(Path("out/associations.csv"))[0]
    assert ",".join(first) == "component,column,effect,p" and float(first["effect"]) > 0.99
    assert all(
        words in page for words in ("parallel analysis", "classes differed", "PC1 followed", "above chance")
    )
    assert "no column" in eigenlens("analyze set --out other --tests --within site", status=1)


def test_ctrl_c_waits_for_the_next_report_of_progress():
    from engine.commands.terminal import TerminalProgress

    before, steps = signal.signal(signal.SIGINT, signal.default_int_handler), []
    with pytest.raises(KeyboardInterrupt), TerminalProgress() as progress:
        signal.raise_signal(signal.SIGINT)
        steps.append("went on")
        progress("", 0, 0)
        steps.append("too far")
    assert steps == ["went on"] and signal.signal(signal.SIGINT, before) is signal.default_int_handler
