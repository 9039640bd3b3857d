"""The current sample, its reconstruction and the difference."""

from functools import partial

from engine.analysis import reconstruction
from engine.analysis.view import View
from engine.core.progress import Progress
from engine.figures.drawing import Drawing
from engine.pipeline.result import Analysis
from gui.canvas.chart import Chart
from gui.glossary import explain
from gui.views.panel import Panel
from gui.widgets.controls import Caption, tip


class ReconstructionView(Panel):
    title = "Reconstruction"
    help = f"{explain('Reconstruction')}\n\nThe arrow keys move to the next sample."
    empty = "Click an image to see it rebuilt from its first k components."
    tool, figure_name, with_strip = reconstruction.TOOL, "reconstruction", True

    def build(self) -> None:
        self.name, self.strip = Caption(muted=False, bold=True), Chart("At other k")
        self.new_chart().note.stand_out()
        self.step_with_arrows()
        self.arrange(self.name, (self.chart, 7), (self.strip, 4))

    def redraw(self, analysis: Analysis, view: View) -> None:
        ahead, sample = self.state.ahead, view.selection.current
        key = analysis.model, sample, ahead.k
        found = self.need("reconstruction", key, partial(_rebuilt, ahead, sample))
        if found is None:
            return self.say(self.state.results.problem("reconstruction"))
        self.name.say(
            "  ·  ".join(filter(None, (analysis.file(found[0]), analysis.classes.name_of(found[0]))))
        )
        self.chart.show_drawing(found[1])
        self.chart.note.setToolTip(tip(explain("RMSE", "PSNR")))
        self.strip.setVisible(self.with_strip and analysis.pictorial)
        if not self.strip.isHidden() and (
            strip := self.need("strip", key, partial(reconstruction.strip, ahead, sample))
        ):
            self.strip.show_drawing(strip)
        return None


def _rebuilt(analysis: Analysis, sample: int, _progress: Progress) -> tuple[int, Drawing]:
    result = reconstruction.reconstruct(analysis, sample, analysis.k)
    return sample, reconstruction.detail(analysis, result, is_thumbnail=not analysis.has_originals)


class DifferenceView(ReconstructionView):
    title = "Where it differs"
    help = "The selected sample, its reconstruction, and a map of what the components miss."
    with_strip = False
