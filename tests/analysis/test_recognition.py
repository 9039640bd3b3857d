from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from engine.analysis.recognition import cross_validation as recognition
from engine.analysis.recognition import headline
from engine.analysis.recognition.cross_validation import evaluate
from engine.errors import Cancelled, InputError
from tests.made import without_originals


@pytest.fixture(scope="module")
def few(clothes):
    return clothes[0][::4], clothes[1][::4]


def test_orl_gives_the_reference_accuracies(analysed, orl):
    result = evaluate(analysed(*orl, threshold=0.95), 5)
    assert (result.accuracy, result.k, result.n_train, result.n_test) == (0.88, (110,), 200, 200)
    assert [(curve.accuracy, curve.k) for curve in result.curves[1:]] == [(0.905, (27,)), (0.905, (26, 27))]
    columns = evaluate(analysed(*orl, method="2dpca", k=(7,), distance="columns"), 5, curves=False)
    assert (columns.accuracy, columns.k, len(columns.curves)) == (0.93, (7,), 1)


def reference(pixels, classes, train, test, components):
    values = pixels.reshape(len(pixels), -1) / 255
    model = make_pipeline(PCA(components, svd_solver="full"), KNeighborsClassifier(1))
    return model.fit(values[train], classes[train]).predict(values[test]), model[0].n_components_


def test_recognition_agrees_with_scikit_learn(analysed, few):
    pixels, classes = few
    result = evaluate(analysed(*few), 10)
    train, test = np.flatnonzero(np.arange(125) % 25 < 10), np.flatnonzero(np.arange(125) % 25 >= 10)
    predicted, k = reference(*few, train, test, 0.8)
    assert result.k == (k,) and np.array_equal(result.tested, test)
    assert np.array_equal(classes[result.nearest], predicted) and np.isin(result.nearest, train).all()
    assert np.array_equal(result.confusion, confusion_matrix(classes[test], predicted, labels=result.classes))
    assert all(len(result.cell(*cell)) == count for cell, count in np.ndenumerate(result.confusion))
    for count, accuracy in zip(result.curves[0].ks, result.curves[0].accuracies, strict=True):
        assert accuracy == np.mean(reference(pixels, classes, train, test, count)[0] == classes[test])


def test_five_folds_are_stratified_and_test_each_sample_once(analysed, few):
    result, right = evaluate(analysed(*few), None, curves=False), 0
    assert (result.split.kind, result.n_train, result.tested.tolist()) == ("folds", 100, list(range(125)))
    for train, test in result.split.folds:
        assert np.unique(few[1][test], return_counts=True)[1].tolist() == [5] * 5
        assert not np.intersect1d(train, test).size
        right += np.sum(reference(*few, train, test, 0.8)[0] == few[1][test])
    assert result.accuracy == right / 125


def test_held_out_images_do_not_affect_the_model(analysed, few):
    changed = few[0].copy()
    changed[20:25] = np.random.default_rng(0).integers(0, 256, (5, 28, 28))
    one, other = (
        evaluate(analysed(pixels, few[1], align=True, normalize=True), 20, curves=False)
        for pixels in (few[0], changed)
    )
    assert one.k == other.k
    assert one.distances[5:] == pytest.approx(other.distances[5:], rel=1e-12)


def test_the_split_of_the_source_is_used(analysed, few):
    parts = np.array(["train", "train", "train", "val", "test"] * 25)
    result = evaluate(analysed(*few, split=parts), None)
    assert (result.split.kind, result.n_train, result.n_test) == ("source", 75, 25)
    assert set(parts[result.tested]) == {"test"} and "25 images" in result.split.notes[0]
    assert evaluate(analysed(*few, split=parts), 5).split.kind == "first"
    assert "validation" in evaluate(analysed(*few, split=["train"] * 124 + ["val"]), None).split.description
    unusable = evaluate(analysed(*few, split=["train"] * 125), None, curves=False).split
    assert unusable.kind == "folds" and "no test part" in unusable.notes[0]
    unknown = evaluate(analysed(*few, split=["train"] * 100 + ["test"] * 25), None)
    assert unknown.accuracy == 0 and "always mistaken" in unknown.split.notes[0]


def test_curves_of_a_large_set_use_part_of_the_tests(analysed, few, monkeypatch):
    whole = evaluate(analysed(*few), None, curves=False)
    monkeypatch.setattr(recognition, "MAX_CURVE_TEST_SAMPLES", 50)
    part = evaluate(analysed(*few), None, curves=False)
    assert (part.accuracy, part.n_test) == (whole.accuracy, 125)
    assert part.curves[0].accuracies * 50 == pytest.approx(np.round(part.curves[0].accuracies * 50))


def test_unlabelled_rows_and_a_class_of_one(analysed):
    table = np.array([0, 1, 10, 11, 20, 0.5])[:, None]
    for count in (None, 1):
        result = evaluate(analysed(table, ["a", "a", "b", "b", "c", ""]), count)
        assert result.accuracy == 1 and not {4, 5} & set(result.tested)
        assert len(result.split.notes) == 2 and len(result.curves) == 1


@pytest.mark.parametrize(
    ("classes", "count", "message"),
    [
        (None, None, "no classes"),
        ("aaaa", None, "only one class"),
        ("abcd", None, "only one row"),
        ("aabb", 2, "at most 1"),
        ("aabb", 0, "at least one"),
        ("aabb", 1, "identical"),
    ],
)
def test_impossible_splits_are_refused(analysed, classes, count, message):
    with pytest.raises(InputError, match=message):
        evaluate(analysed(np.array([[0.0], [1], [0], [2]]), classes), count)


def test_recognition_needs_the_images_and_can_be_cancelled(analysed, few):
    with pytest.raises(InputError, match="original images"):
        evaluate(without_originals(analysed(*few)), None)

    def cancel(stage, done, total):
        if "Recognising" in stage and done:
            raise Cancelled

    with pytest.raises(Cancelled):
        evaluate(analysed(*few), None, cancel)


def test_an_accuracy_is_not_rounded_up_to_100_percent(analysed, clothes):
    found = evaluate(analysed(*clothes), 30, curves=False)
    texts = [headline(replace(found, accuracy=share)).split()[1] for share in (0.99997, 1, 0.9994)]
    assert texts == ["99.997%", "100.0%", "99.9%"]
