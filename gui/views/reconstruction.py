"""Views of the current sample, its reconstruction and the difference between them."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

from engine.analysis import anomaly_maps, reconstruction
from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import thumbnail
from engine.analysis.selection import Selection
from engine.core.progress import Progress
from engine.figures.drawing import Drawing
from engine.pipeline.result import Analysis
from gui.canvas.chart import Chart
from gui.glossary import explain
from gui.views.panel import ExportableFigure, Panel
from gui.widgets.controls import Caption, format_tooltip, row
from gui.widgets.player import PlayButton


class ReconstructionView(Panel):
    title = "Reconstruction"
    title_for_embeddings = "Unexplained and nearest"
    help = (
        f"{explain('Reconstruction')}\n\nThe arrow keys move to the next sample. "
        "Play steps through them all, or through the selection."
    )
    empty = "Click an image to see it rebuilt from its first k components."
    tool, figure_name, with_strip = reconstruction.TOOL, "reconstruction", True

    def build(self) -> None:
        self.name, self.strip = Caption(muted=False, bold=True), Chart("At other k")
        self.new_chart().note.set_emphasised()
        self.step_with_arrows()
        self.play = PlayButton("Step through the samples (Space)", self._next_frame, self.mark_dirty)
        self.state.closing.connect(self.play.stop)
        self.arrange(row((self.name, 1), self.play), (self.chart, 7), (self.strip, 4))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.play.click() if event.key() == Qt.Key.Key_Space else super().keyPressEvent(event)

    def figure(self, analysis: Analysis) -> ExportableFigure:
        ks = (
            reconstruction.STRIP_K_VALUES
            if self.with_strip and analysis.components_are_images and analysis.method.is_nested
            else ()
        )
        return replace(super().figure(analysis), ks=None if analysis.is_embedding else ks)

    def _next_frame(self) -> None:
        """Move to the next sample, but only after the current one is drawn, so that none is skipped."""
        selection = self.view.selection
        if self.state.analysis and not (self.dirty or self.state.worker.running("reconstruction")):
            frames = selection.samples if len(selection.samples) > 1 else np.arange(len(self.state.analysis))
            later = frames[frames > selection.current]
            self.look(
                selection=Selection(selection.samples, int((later if len(later) else frames)[0])), scores=()
            )

    def redraw(self, analysis: Analysis, view: View) -> None:
        displayed, sample = self.state.displayed_analysis, view.selection.current
        key = analysis.model, sample, displayed.k, displayed.skipped
        found = self.request_result("reconstruction", key, partial(_draw_reconstruction, displayed, sample))
        if found is None:
            return self.say(self.state.results.problem("reconstruction"))
        self.name.show_text(
            "  ·  ".join(filter(None, (analysis.file(found[0]), analysis.classes.text_at(found[0]))))
        )
        self.chart.show_drawing(found[1])
        self.chart.note.setToolTip(
            format_tooltip(explain("Patches") if analysis.is_embedding else explain("RMSE", "PSNR"))
        )
        has_strip = analysis.is_embedding or (analysis.has_images and analysis.method.is_nested)
        self.strip.setVisible(self.with_strip and has_strip and not self.play.isChecked())
        if not self.strip.isHidden() and (
            strip := self.request_result(
                "strip", (*key, analysis.classes), partial(reconstruction.draw_strip, displayed, sample)
            )
        ):
            self.strip.show_drawing(strip)
        return None


def _draw_reconstruction(analysis: Analysis, sample: int, progress: Progress) -> tuple[int, Drawing]:
    if analysis.is_embedding:
        maps = anomaly_maps.anomaly_map_tiles(analysis, [sample], progress)
        return sample, anomaly_maps.draw_image_with_map(analysis, thumbnail(analysis, sample), maps)
    result = reconstruction.reconstruct(analysis, sample, analysis.k)
    return sample, reconstruction.draw_one_reconstruction(
        analysis, result, is_thumbnail=not analysis.has_exact_features
    )


class DifferenceView(ReconstructionView):
    title = "Where it differs"
    help = "The selected sample, its reconstruction, and a map of what the components miss."
    title_for_embeddings, with_strip = "", False
