"""Views of new samples that are projected onto the existing components."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from engine.analysis import new_samples
from engine.analysis.new_samples.transform import ProjectedSamples
from engine.analysis.options import View
from engine.figures import drawing as d
from engine.figures.drawing import join_sentences
from engine.pipeline.result import Analysis
from gui.canvas.tile_grid import TileGrid
from gui.dialogs.forms import choose_path
from gui.dialogs.notices import NoticesDialog
from gui.glossary import explain
from gui.linked.sample_list import SampleList
from gui.session.state import State
from gui.views.components.scatter import ScatterView
from gui.views.panel import Panel
from gui.widgets.controls import Caption, Choice, Note, button, column, label, row

FALSE_ALARM_RATES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


class NewListView(Panel):
    title = "New images"
    title_for_tables = "New rows"
    help = "Each is prepared just as the training images were, and placed on their basis without refitting."
    tool, figure_name, table_name = new_samples.TOOL, "reconstruction", "scores"
    result: ProjectedSamples

    def build(self) -> None:
        self.tiles, self.note = TileGrid(self.title, 76, lines=3), Note()
        self.notice = button("Notes…", self._show_notes, "What was skipped or resized")
        choose = partial(choose_path, self, "Project New Images", self.state.project)
        self.folder = button("Choose Folder…", partial(choose, folder=True))
        self.file = button("File…", choose, "One image, a stack or a table")
        self.tiles.chosen.connect(lambda index: self.look(new_sample=index))
        self.rate = Choice("False alarms", lambda rate: self.look(false_alarms=rate), explain("False alarms"))
        self.add_permanent_controls(
            column(row(self.folder, self.file, None), row("False alarms", self.rate, None))
        )
        self.arrange(row((self.note, 1), self.notice), (self.tiles, 1))

    @property
    def view(self) -> View:
        """The view options with `new_sample` cleared, because this figure shows all the new samples."""
        return replace(self.state.shown.view, new_sample=None)

    def follow(self, analysis: Analysis, view: View) -> None:
        self.rate.set_items(((rate, f"{100 * rate:g}%") for rate in FALSE_ALARM_RATES), view.false_alarms)
        if not view.new_source:
            self.say(f"Choose or drop new {analysis.noun}s to put them on this basis.")

    def redraw(self, analysis: Analysis, view: View) -> None:
        new, dataset, chosen = self.result, self.result.dataset, _chosen_index(self.state, self.result)
        counts = {"skipped": len(dataset.skipped), "resized": dataset.stats.resized_count}
        others = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        self.note.show_text(join_sentences(new_samples.flags_text(new), others))
        self.notice.setVisible(bool(dataset.skipped or dataset.notes))
        self.tiles.show_tiles(new_samples.new_tiles(analysis, replace(view, new_sample=chosen), new))
        if chosen != self.tiles.current:
            self.tiles.set_current(chosen)

    def _show_notes(self) -> None:
        NoticesDialog(
            self, "Skipped Files and Notes", self.result.dataset.notes, self.result.dataset.skipped
        ).show()


def _chosen_index(state: State, new: ProjectedSamples) -> int:
    return min(state.shown.view.new_sample or 0, len(new) - 1)


class NewScatterView(ScatterView):
    title = "In the projection"
    help = (
        "The new samples are the large outlined stars, in the colour of their predicted class. "
        "Unusual ones are crossed."
    )
    tool, table_name, is_main = new_samples.TOOL, "scores", False

    def link(self) -> None:
        super().link()
        self.plot.box.clicked.connect(self._click)

    def follow(self, analysis: Analysis, view: View) -> None:
        super().follow(analysis, view)
        if not view.new_source:
            self.say("New samples will be marked here among the known ones.")

    def redraw(self, analysis: Analysis, view: View) -> None:
        x, y = new_samples.new_positions(view, self.result)[:, _chosen_index(self.state, self.result)]
        self.chart.show_drawing(self.drawing(analysis), controls=[d.Outline((x, x), (y, y), ellipse=True)])

    def _click(self, point: QPointF) -> None:
        frame, (x, y) = self.plot.frame(), new_samples.new_positions(self.view, self.result)
        distances = np.hypot(frame.x(x) - point.x(), frame.y(y) - point.y())
        if distances.min() < 10:
            self.look(new_sample=int(distances.argmin()))


class NewImageView(Panel):
    title = "Its reconstruction and nearest matches"
    title_for_embeddings = "Its map and nearest matches"
    help = "A new sample gets the class of its nearest known one. It is flagged when it is unlike the set."
    tool, figure_name = new_samples.TOOL, "reconstruction"
    result: ProjectedSamples

    def build(self) -> None:
        self.name, self.warning = Caption(muted=False, bold=True), label(wrap=True)
        self.nearest = SampleList(self.state, "Nearest known samples", 84, 3)
        self.new_chart().note.set_emphasised()
        below = "Nearest known, with their distances"
        self.arrange(self.name, self.warning, (self.chart, 1), below, (self.nearest, 1))

    @property
    def view(self) -> View:
        return replace(
            self.state.shown.view, new_sample=_chosen_index(self.state, self.result) if self.result else 0
        )

    def follow(self, analysis: Analysis, view: View) -> None:
        if not view.new_source:
            self.say("Each new sample will be rebuilt here, beside its nearest matches.")

    def redraw(self, analysis: Analysis, view: View) -> None:
        new, index = self.result, _chosen_index(self.state, self.result)
        predicted, reason = new.predicted.text_at(index), new.novelty.reason(index)
        self.name.show_text(new.dataset.files[index] + (f"  ·  predicted: {predicted}" if predicted else ""))
        self.warning.setText(f"⚠ {reason}" if new.unusual[index] else reason)
        if drawing := self.request_own_result((new, index), lambda _: new_samples.new_detail(new, index)):
            self.chart.show_drawing(drawing)
        self.nearest.show_tiles(new_samples.nearest_tiles(analysis, view, new, index))
