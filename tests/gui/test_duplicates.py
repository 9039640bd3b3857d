from engine.analysis.quality.duplicates import search
from tests.drawn import scene, write_scenes


def test_the_threshold_changes_the_list_without_another_search(start, tmp_path, monkeypatch):
    folder = write_scenes(tmp_path / "scenes")
    scene(0).save(folder / "a/copy.jpg", quality=50)
    user = start(folder)
    user.tab("Findings")
    view = user.view("Duplicates")
    assert len(view.tiles.order) == 2
    monkeypatch.setattr(search, "_ImageSearch", None)
    user.enter(view.threshold, "1")
    assert view.message.text().startswith("No copies were found at a similarity of 1 or more.")
    user.enter(view.threshold, "0.7")
    assert view.filled and len(view.tiles.order) == 2 and view.view.duplicate_threshold == 0.7
