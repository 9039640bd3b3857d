"""The window says where the classes come from, and which variant of a method it shows."""

from tests.gui.user import write_images


def test_the_status_bar_names_classes_that_were_assigned(start, tmp_path):
    write_images(tmp_path / "flat", [f"{index}.png" for index in range(8)])
    user = start(tmp_path / "flat")
    user.give_class(0, 3, "rock")
    assert user.window.status.rule.text() == "Classes assigned by the user"
    user.press("Ctrl+Z")
    assert user.window.status.rule.text() == "No classes"


def test_the_comparison_follows_the_skipping_of_a_component(start):
    user = start("example:hands", skip=(1,))
    user.tab("Compare")
    assert "PCA includes PC1." in user.view("The numbers").rule.text()
