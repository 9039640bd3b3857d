"""The window reports a source that changes while its originals are read again."""

from tests.sources.test_changed_source import CHANGED, truncate_once_reading_has_begun, write_source


def test_a_source_that_is_truncated_while_objects_are_found_leaves_the_analysis(start, tmp_path, monkeypatch):
    source, file = write_source(tmp_path, "stack.tif")
    user = start(source)
    truncate_once_reading_has_begun(monkeypatch, file)
    user.tab("Prepare")
    user.click(box := user.view("Preparation and features").object)
    assert user.problem.startswith(f"stack.tif {CHANGED}")
    assert len(user.analysis) == 8 and not box.isChecked()
