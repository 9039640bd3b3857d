import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

OUT = Path("out")


def test_evaluate_agrees_with_scikit_learn(pictures, eigenlens, rows):
    eigenlens("evaluate set --out out --train-per-class 3 -k 2 --dpi 40 --assign c/7.png a")
    classes, values = np.array([*"a" * 8, *"b" * 8, *"c" * 7, "a"]), pictures.reshape(24, -1)
    train = np.arange(24) % 8 < 3
    scores = PCA(2).fit(values[train]).transform(values)
    predicted = KNeighborsClassifier(1).fit(scores[train], classes[train]).predict(scores[~train])
    found = json.loads((OUT / "evaluation.json").read_bytes())
    assert (found["k"], found["n_train"], found["n_test"]) == (2, 9, 15)
    assert found["accuracy"] == pytest.approx(np.mean(predicted == classes[~train])) == 14 / 15
    assert [row["predicted"] for row in rows(OUT / "predictions.csv")] == list(predicted)
    assert rows(OUT / "confusion.csv")[0] == {"class": "a", "a": "5", "b": "0", "c": "1"}
    assert {row["method"] for row in rows(OUT / "accuracy.csv")} == {"pca", "2dpca", "2d2pca"}
    assert {path.stem for path in OUT.glob("*.png")} == {"accuracy", "confusion", "mistakes"}


@pytest.mark.parametrize("originals", [True, False])
def test_project_agrees_with_scikit_learn(pictures, eigenlens, rows, originals):
    Path("new").mkdir()
    Path("set/c/7.png").rename("new/1.png")
    Image.fromarray(np.eye(8, 6, dtype=np.uint8) * 255).save("new/2.png")
    eigenlens("analyze set --out first --figures none -k 3 --save kept/a.eigenlens")
    if not originals:
        shutil.rmtree("set")
    assert ("not found" in eigenlens("project kept/a.eigenlens new --out out --dpi 40")) != originals
    usual, odd = rows(OUT / "scores.csv")
    assert ",".join(usual) == "file,predicted,nearest,distance,residual,t2,unusual,pc1,pc2,pc3,p,reason"
    assert (usual["predicted"], usual["unusual"], odd["unusual"]) == ("c", "false", "true")
    values = pictures.reshape(24, -1)
    expected = PCA(3).fit(values[:23]).transform(values[23:])[0]
    np.testing.assert_allclose([float(usual[f"pc{n}"]) for n in (1, 2, 3)], expected, atol=1e-8)
    assert {path.stem for path in OUT.glob("*.png")} == {"scatter", "reconstruction"}


def test_project_reads_a_table_and_does_not_overwrite_it(pictures, eigenlens, rows):
    eigenlens("analyze example:points --out first --figures none --save a.eigenlens")
    Path("scores.csv").write_text("y,x\n0.5,0.6\n9,-9\n")
    assert "never overwritten" in eigenlens("project a.eigenlens scores.csv --out . --force", status=1)
    eigenlens("project a.eigenlens scores.csv --out out --dpi 40")
    assert [row["unusual"] for row in rows(OUT / "scores.csv")] == ["false", "true"]


def test_a_saved_analysis_is_a_source(pictures, eigenlens, rows):
    eigenlens("analyze set --out first --figures none --method 2dpca --exclude a/0.png --save a.eigenlens")
    Path("set").rename("moved")
    eigenlens("analyze a.eigenlens --out out --figures none")
    assert rows(OUT / "scores.csv") == rows(Path("first/scores.csv"))
    assert "original images" in eigenlens("evaluate a.eigenlens --out second", status=1)
    Path("moved/b/0.png").unlink()
    eigenlens("analyze a.eigenlens --out third --figures none --images moved --refit --normalize")
    assert len(rows(Path("third/scores.csv"))) == 22
