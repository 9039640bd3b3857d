"""An original beside its reconstruction: pictures for an image, bars for a table's row."""

from PySide6.QtWidgets import QWidget

from engine.display.palette import CLASS_COLORS
from engine.display.principal_axes import column_names
from engine.display.rebuilt import Rebuilt
from engine.result import Analysis, rank_text
from gui.glossary import explain
from gui.widgets.bar_plot import BarPlot
from gui.widgets.color_bar import ColorBar
from gui.widgets.controls import Caption, column, row
from gui.widgets.picture_row import PictureRow


class RebuiltPictures(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.pictures, self.quality, self.scale = PictureRow(), Caption(muted=False), ColorBar()
        self.bars: BarPlot | None = None
        self.scale.setFixedWidth(104)
        self._layout = column((self.pictures, 1), row((self.quality, 1), self.scale))
        self.setLayout(self._layout)

    def show_rebuilt(self, analysis: Analysis, rebuilt: Rebuilt) -> None:
        result = rebuilt.reconstruction
        self.quality.say(result.quality, explain("RMSE", "PSNR"))
        self.pictures.show_pictures(rebuilt.pictures)
        self.scale.show_scale(
            rebuilt.color_map, -rebuilt.limit, rebuilt.limit, "The original less the reconstruction"
        )
        for widget in (self.pictures, self.scale):
            widget.setVisible(not analysis.is_table)
        if analysis.is_table and self.bars is None:
            self.bars = BarPlot("A row and its reconstruction")
            self._layout.insertWidget(0, self.bars, 1)
        if self.bars:
            self.bars.setVisible(analysis.is_table)
        if self.bars and analysis.is_table:
            made = (f"Rebuilt, k = {rank_text(result.k)}", CLASS_COLORS[1], result.rebuilt)
            self.bars.show_bars(
                column_names(analysis), [("Original", CLASS_COLORS[0], result.original), made]
            )
