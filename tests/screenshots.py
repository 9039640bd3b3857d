"""Make new screenshots in docs/images from the bundled examples: python -m tests.screenshots"""

import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from gui.app import launch
from tests.benchmarks.scenes import Stage

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def scene(stage):
    window, state = stage.window, stage.state

    def shot(name, page):
        state.page_wanted.emit(page)
        for _ in range(3):
            yield stage.pause(0.4)
            yield lambda: state.worker.idle
        (QApplication.activeModalWidget() or window).grab().save(str(IMAGES / f"{name}.png"))

    yield stage.settled
    state.shown.pick(302)
    yield from shot("explorer", "Explore")
    yield from shot("findings", "Findings")
    window.documents.open("example:hands")
    yield lambda: not state.loading.name
    state.shown.pick(30)
    yield from shot("compare", "Compare")
    state.page_wanted.emit("Build-up")
    yield stage.pause(1)
    window.commands["export_figure"].trigger()
    yield from shot("export", "Build-up")
    QApplication.activeModalWidget().close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        QSettings.setDefaultFormat(QSettings.Format.IniFormat)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
        stages = []
        sys.exit(launch(None, {}, lambda window: stages.append(Stage(window, scene))))
