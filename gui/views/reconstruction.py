"""The current sample, its reconstruction and the difference."""

from functools import partial

from engine.analysis.reconstruction import limit, reconstruct
from engine.display.rebuilt import Rebuilt, strip
from engine.progress import Progress
from engine.result import Analysis
from engine.settings import Rank
from gui.glossary import explain
from gui.state import State
from gui.views.base import Panel
from gui.widgets.controls import Caption
from gui.widgets.picture_row import PictureRow
from gui.widgets.rebuilt import RebuiltPictures


class ReconstructionView(Panel):
    title = "Reconstruction"
    help = f"{explain('Reconstruction')}\n\nThe arrow keys move to the next sample."
    figure_name = "reconstruction"
    with_strip = True
    empty = "Click an image to see it rebuilt from its first k components."

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.name, self.rebuilt, self.strip = (
            Caption(muted=False, bold=True),
            RebuiltPictures(),
            PictureRow(4),
        )
        self.step_with_arrows()
        self.arrange(self.name, (self.rebuilt, 7), (self.strip, 4))

    def redraw(self, analysis: Analysis) -> None:
        sample, k = self.state.selection.current, tuple(map(min, self.state.k, limit(analysis)))
        key = (analysis.model, sample, k)
        found = self.need("reconstruction", key, partial(_rebuilt, analysis, sample, k))
        if found is None:
            self.say(self.state.results.problem("reconstruction"))
            return
        sample, rebuilt = found
        name = analysis.classes.name_of(sample)
        self.name.say(analysis.file(sample) + (f"  ·  {name}" if name else ""))
        if self.differs("pictures", rebuilt):
            self.rebuilt.show_rebuilt(analysis, rebuilt)
        self.strip.setVisible(self.with_strip and not analysis.is_table)
        if self.with_strip and not analysis.is_table:
            pictures = self.need("strip", key, partial(strip, analysis, key[1], k))
            self.strip.show_pictures(pictures or ())


def _rebuilt(analysis: Analysis, sample: int, k: Rank, _progress: Progress) -> tuple[int, Rebuilt]:
    return sample, Rebuilt.of(analysis, reconstruct(analysis, sample, k))


class DifferenceView(ReconstructionView):
    title = "Where it differs"
    help = "The selected sample, its reconstruction, and a map of what the components miss."
    with_strip = False
