"""The window's actions at random, while the source changes under it.

Each sample has a number in its pixels. The reference keeps the edits by these numbers, and knows no names.
"""

import random
import shutil

import numpy as np
import pytest
from PIL import Image
from PySide6.QtTest import QTest

from engine.saved.opening import open_source
from tests.gui.user import NO_KEYS

STEPS = 60


def values(number):
    """Make a sample whose first two pixels encode its number."""
    return np.r_[divmod(number, 200), np.random.default_rng(number).integers(0, 256, 62)].astype(np.uint8)


def numbers(dataset):
    return (dataset.pixels.reshape(len(dataset.files), -1)[:, :2].astype(int) @ (200, 1)).tolist()


class Folder:
    def __init__(self, place, chance):
        self.path, self.chance = place / "set", chance

    def files(self):
        return sorted(self.path.rglob("*.png"))

    def free_name(self):
        """Choose among few names, so that a new file soon reuses the name of a deleted one."""
        names = (self.path / kind / f"{n}.png" for kind in "abc" for n in range(14))
        name = self.chance.choice([name for name in names if not name.exists()])
        name.parent.mkdir(parents=True, exist_ok=True)
        return name

    def add(self, number):
        Image.fromarray(values(number).reshape(8, 8)).save(self.free_name())

    def delete(self):
        with Image.open(file := self.chance.choice(self.files())) as image:
            number = int(np.ravel(image)[:2].astype(int) @ (200, 1))
        file.unlink()
        return number

    def rename(self):
        one, other = self.chance.sample(self.chance.choice([self.files(), sorted(self.path.iterdir())]), 2)
        if one.is_file() and self.chance.random() < 0.5:
            one.rename(self.free_name())
        else:
            for old, new in ((one, self.path / "spare"), (other, one), (self.path / "spare", other)):
                old.rename(new)


class Table:
    def __init__(self, place, chance):
        self.path, self.chance, self.rows = place / "set.csv", chance, []

    def write(self):
        lines = [",".join([*map(str, values(number)[:9]), "ab"[number % 2]]) for number in self.rows]
        self.path.write_text("\n".join(["a,b,c,d,e,f,g,h,i,class", *lines]))

    def add(self, number):
        self.rows.insert(self.chance.randint(0, len(self.rows)), number)
        self.write()

    def delete(self):
        number = self.rows.pop(self.chance.randrange(len(self.rows)))
        self.write()
        return number

    def rename(self):
        self.chance.shuffle(self.rows)
        self.write()


class Walk:
    def __init__(self, start, place, kind, seed):
        self.start, self.place, self.chance = start, place, random.Random(seed)
        self.source, self.fresh, self.gone = kind(place, self.chance), iter(range(1, 9999)), []
        for _ in range(18):
            self.source.add(next(self.fresh))
        self.user = start(self.source.path, size=(1280, 900))
        self.now = {"classes": {}, "excluded": frozenset(), "threshold": 80}
        self.done, self.undone, self.saved, self.file = [], [], {}, None

    def change(self, **changes):
        if (new := self.now | changes) != self.now:
            self.done, self.undone, self.now = [*self.done, self.now], [], new

    def pick(self):
        self.user.settle()
        tiles = self.user.view("Images").tiles
        sample = self.chance.randrange(len(self.user.analysis))
        tiles.set_current(sample)
        self.user.click_tile(tiles, sample, NO_KEYS)
        assert self.user.selected == [sample]
        return numbers(self.user.analysis.dataset)[self.user.analysis.rows[sample]]

    def press(self, keys, widget=None):
        """Half of the time, the next action comes while the window is still working on this one."""
        self.user.press(keys, widget, wait=self.chance.random() < 0.5)

    def set_class(self):
        number, name = self.pick(), f"class{next(self.fresh)}"
        self.user.press("Ctrl+L")
        QTest.keyClicks(self.user.dialog.name.lineEdit(), name)
        self.press("Return", self.user.dialog)
        self.change(classes=self.now["classes"] | {number: name})

    def exclude(self):
        if len(self.now["excluded"]) < 7:
            self.change(excluded=self.now["excluded"] | {self.pick()})
            self.press("Del")

    def threshold(self):
        self.press("Down", self.user.window.toolbar.threshold)
        self.change(threshold=self.now["threshold"] - 1)

    def undo(self):
        if self.done:
            self.press("Ctrl+Z")
            self.undone.append(self.now)
            self.now = self.done.pop()

    def redo(self):
        if self.undone:
            self.press("Ctrl+Shift+Z")
            self.done.append(self.now)
            self.now = self.undone.pop()

    def read_again(self):
        self.user.press("F5", wait=False)
        for _ in range(self.chance.randrange(3)):
            self.chance.choice([self.undo, self.threshold])()
        self.user.settle()

    def save(self):
        if self.file is None or self.chance.random() < 0.4:
            self.user.settle()
            self.user.save_as(file := self.place / f"{next(self.fresh)}.eigenlens")
            self.file = file
        else:
            self.press("Ctrl+S")
        self.saved[self.file] = self.now, numbers(self.user.analysis.dataset)

    def crash(self):
        self.user.settle()
        for journal in (self.place / "recovery").glob("*.json"):
            shutil.copy(journal, journal.with_name("crashed.json"))
            self.user.window.documents.close()
            self.user.window.hide()
            self.user = self.start("example:points", size=(1280, 900))
            self.user.answer("Restore")
            self.user.press("F5")
            self.done, self.undone = [], []
            break

    def add(self):
        back = self.gone and self.chance.random() < 0.6
        self.source.add(self.gone.pop(0) if back else next(self.fresh))

    def delete(self):
        if len(self.gone) < 6:
            self.gone.append(self.source.delete())

    def rename(self):
        self.source.rename()


def assert_holds(analysis, state, known):
    """Check the rows against the reference. `known` holds the number of each row's sample."""
    settings, by_name = analysis.settings, dict(zip(analysis.dataset.files, known, strict=True))
    assert {by_name[file]: name for file, name in settings.class_edits} == {
        number: name for number, name in state["classes"].items() if number in known
    }
    assert {known[row] for row in analysis.rows} == set(known) - state["excluded"]
    waiting = [name for number, name in state["classes"].items() if number not in known]
    waiting += [""] * len(state["excluded"] - set(known))
    assert sorted(edit.name for edit in settings.unplaced) == sorted(waiting)
    assert round(100 * settings.threshold) == state["threshold"]


@pytest.mark.parametrize(("kind", "seed"), [(Folder, 0), (Folder, 1), (Table, 2)])
def test_random_actions_keep_edits_on_their_samples_and_saves_consistent(
    start, tmp_path, monkeypatch, kind, seed
):
    if seed == 1:  # This imitates a very large set.
        monkeypatch.setattr("gui.session.state.MAX_SAMPLES_NAMED_ON_GUI_THREAD", 2)
    walk = Walk(start, tmp_path, kind, seed)
    steps = [walk.set_class, walk.exclude, walk.undo, walk.read_again, walk.save] * 3
    steps += [walk.add, walk.delete, walk.rename] * 3 + [walk.threshold, walk.redo, walk.redo, walk.crash]
    for step in [*walk.chance.choices(steps, k=STEPS), walk.read_again]:
        step()
        if walk.user.state.worker.idle:
            assert walk.user.dialog is None and not walk.user.window.banner.is_problem
            assert_holds(walk.user.analysis, walk.now, numbers(walk.user.analysis.dataset))
    assert walk.saved
    (shutil.rmtree if kind is Folder else type(tmp_path).unlink)(walk.source.path)
    for file, (state, known) in walk.saved.items():
        assert_holds(open_source(str(file), {}).analysis, state, known)
