"""The notes on written images in the export form."""


def test_a_cleaned_copy_is_not_said_to_be_at_the_working_size(start, write_set, tmp_path):
    user = start(write_set(tmp_path / "set"))
    user.state.apply(size="6x6")
    user.settle()
    user.press("Ctrl+E")
    user.click(user.dialog.images["cleaned"])
    assert not user.dialog.image_notes.isVisible()
    user.click(user.dialog.images["rebuilt"])
    assert user.dialog.image_notes.isVisible()
    assert "prepared images are written at the working size, 6x6" in user.dialog.image_notes.text()
    user.answer("Cancel")
