"""A form for the appearance of figures, with a live preview. It remembers the user's previous choices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSettings, QSignalBlocker, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QSizePolicy, QWidget

from engine.core.progress import Progress
from engine.core.setting_types import read_k_list
from engine.errors import InputError
from engine.figures.drawing import Drawing
from engine.figures.options import (
    DPI_RANGE,
    FORMATS,
    MAX_FIGURE_TILES,
    PRESETS,
    SIDE_RANGE_INCHES,
    SWITCHES,
    TEXT_RANGE_POINTS,
    FigureOptions,
)
from engine.figures.rendering import PreviewRenderer
from gui.dialogs.forms import FormDialog
from gui.session.state import State
from gui.theme import Role, color
from gui.widgets.controls import (
    Caption,
    Choice,
    NumberBox,
    check_box,
    column,
    format_tooltip,
    row,
    with_properties,
)

Describe = Callable[[FigureOptions], Drawing]
PREVIEW_JOB = "preview"
PREVIEW_PIXELS = 900
SWITCH_LABELS = {"notes": "&Notes", "recipe": "Re&cipe", "errors": "&Errors", "marks": "Selection &marks"}


def load_figure_options(figure: str = "") -> FigureOptions:
    """Load the options that were used last. The number of tiles is stored for each figure.

    The title text is not stored, because it would be wrong for the next figure.
    """
    kept = QSettings()

    def number(name: str, default: float) -> float:
        return float(str(kept.value(f"export/{name}", default)))

    try:
        return FigureOptions(
            str(kept.value("export/format", "png")),
            int(number("dpi", 300)),
            (number("width", 6.5), number("height", 4.5))
            if kept.value("export/sized", False, bool)
            else None,
            number("text", 0) or None,
            "" if kept.value("export/titled", False, bool) else None,
            int(number(f"tiles of {figure}", 0)) or None,
            (),
            *(bool(kept.value(f"export/{name}", True, bool)) for name in SWITCHES),
        )
    except InputError, ValueError:
        return FigureOptions()


def store_figure_options(options: FigureOptions, figure: str = "") -> None:
    values = {name: getattr(options, name) or 0 for name in ("format", "dpi", "text")}
    values[f"tiles of {figure}"] = options.tiles or 0
    values |= {name: getattr(options, name) for name in SWITCHES}
    values |= {"sized": bool(options.size), "titled": options.title is not None}
    for name, value in (values | dict(zip(("width", "height"), options.size or (), strict=False))).items():
        QSettings().setValue(f"export/{name}", value)


class FigurePreview(QWidget):
    def __init__(self) -> None:
        super().__init__(minimumWidth=380, minimumHeight=280, accessibleName="Preview")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.image = QImage()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), color(Role.Mid))
            if not self.image.isNull():
                room, ratio = self.rect().adjusted(8, 8, -8, -8), self.devicePixelRatioF()
                smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
                (shown := self.image.scaled(room.size() * ratio, *smooth)).setDevicePixelRatio(ratio)
                painter.drawImage(room.center() - (shown.rect().center() / ratio), shown)


class FigureForm(FormDialog):
    def __init__(self, parent: QWidget, state: State, title: str, verb: str) -> None:
        self.preview, self.measures = FigurePreview(), Caption(centred=True)
        self.beside = column((self.preview, 1), self.measures)
        super().__init__(parent, title, verb, self.beside)
        self._results, self._previews = state.results, PreviewRenderer()
        self._results.arrived.connect(self._arrived)
        self.finished.connect(self._stop)
        self.destroyed.connect(self._previews.close)
        line = self.fontMetrics().height()
        self.resize(min(parent.width() - 60, 75 * line), min(parent.height() - 60, 36 * line))

    def previewed(self) -> tuple[str, Describe]:
        """Return the previewed figure's name, and a function that builds its Drawing on the worker thread."""
        raise NotImplementedError

    def add_figure_rows(self, ks: tuple[str, ...] | None, with_table: bool = False, figure: str = "") -> None:
        """Add the controls for the figure options. Pass `ks=None` if the figure offers no choice of k."""
        kept, changed = load_figure_options(figure), self.changed
        self.format, self.preset = Choice("Format", changed), Choice("Size", self._choose_preset)
        formats = [(name, name.upper()) for name in FORMATS]
        if with_table:
            formats.append(("csv", "CSV (the numbers)"))
        self.format.set_items(formats, kept.format)
        self.dpi = with_properties(
            NumberBox("Resolution", changed, "Dots per inch. Print needs 300 or 600."), suffix=" dpi"
        )
        self.dpi.set_range_and_value(kept.dpi, DPI_RANGE[1], DPI_RANGE[0])
        presets = [("", "Its own"), *((name, one.title) for name, one in PRESETS.items()), ("other", "Other")]
        known = (name for name, one in PRESETS.items() if one.size == kept.size)
        self.preset.set_items(presets, next(known, "other" if kept.size else ""))
        width, height = kept.size or (6.5, 4.5)
        self.wide, self.high = (
            self._decimal("Width", " in", SIDE_RANGE_INCHES, width),
            self._decimal("Height", " in", SIDE_RANGE_INCHES, height),
        )
        self.text = with_properties(
            self._decimal("Text size", " pt", TEXT_RANGE_POINTS, kept.points, 1), singleStep=1.0
        )
        self.titled = with_properties(check_box("Sho&w", changed), checked=kept.title is not None)
        self.title = with_properties(QLineEdit(placeholderText="The figure's own"), accessibleName="Title")
        self.title.textEdited.connect(lambda _: self.titled.setChecked(True))
        self.tiles = NumberBox(
            "Tiles", changed, "How many images, components or terms. Those with no room are left out."
        )
        with_properties(self.tiles, specialValueText="Usual").set_range_and_value(
            kept.tiles or 0, MAX_FIGURE_TILES, 0
        )
        self.ks = with_properties(
            QLineEdit(", ".join(ks or ()), placeholderText="Such as 1, 3, k, all"), accessibleName="At k"
        )
        self.ks.setToolTip(
            format_tooltip(
                "Rebuild each image at these k. With none, at the analysis's k, with the difference."
            )
        )
        self.switches = {
            name: with_properties(
                check_box(SWITCH_LABELS[name], changed, f"Show {what}."), checked=getattr(kept, name)
            )
            for name, what in SWITCHES.items()
        }
        for box in (self.title, self.ks):
            box.textEdited.connect(changed)
        self.add("Format:", row(self.format, self.dpi, None))
        self.add("Size:", row(self.preset, self.wide, "×", self.high, None))
        self.add("Text:", row(self.text, "Tiles", self.tiles, None))
        self.add("Title:", row(self.titled, (self.title, 1)))
        self.add("At k:", self.ks)
        self.rows.setRowVisible(self.ks, ks is not None)
        self.add("Show:", row(*self.switches.values(), None))
        self.changed()

    def _decimal(
        self, name: str, unit: str, span: tuple[float, float], value: float, digits: int = 2
    ) -> QDoubleSpinBox:
        box = QDoubleSpinBox(
            suffix=unit, decimals=digits, singleStep=0.25, minimum=span[0], maximum=span[1], value=value
        )
        box.valueChanged.connect(self.changed)
        return with_properties(box, accessibleName=name, keyboardTracking=False)

    def _choose_preset(self, name: str) -> None:
        if preset := PRESETS.get(name):
            for box, value in zip(
                (self.wide, self.high, self.text), (*preset.size, preset.text), strict=True
            ):
                with QSignalBlocker(box):
                    box.setValue(value)
        elif not name:
            self.text.setValue(FigureOptions().points)
        self.changed()

    def options(self) -> FigureOptions:
        """Return the chosen options. Raise `InputError` if they are invalid."""
        try:
            ks = read_k_list(self.ks.text())
        except InputError as error:
            raise InputError(f"{error}.") from error
        return FigureOptions(
            self.format.value if self.format.value in FORMATS else load_figure_options().format,
            self.dpi.value(),
            (self.wide.value(), self.high.value()) if self.preset.value else None,
            self.text.value(),
            self.title.text().strip() if self.titled.isChecked() else None,
            self.tiles.value() or None,
            ks,
            *(box.isChecked() for box in self.switches.values()),
        )

    def changed(self, *_: object) -> None:
        size = self.wide.value(), self.high.value()
        if self.preset.value in PRESETS and PRESETS[self.preset.value].size != size:
            self.preset.setCurrentIndex(self.preset.count() - 1)
        self.dpi.setEnabled(self.format.value == "png")
        for side in (self.wide, self.high):
            side.setEnabled(bool(self.preset.value))
        try:
            options, (name, describe) = self.options(), self.previewed()
        except InputError as error:
            return self.show_problem(str(error))
        longest = max(options.size or (options.points,))
        shown = replace(
            options,
            format="png",
            dpi=max(DPI_RANGE[0], int(PREVIEW_PIXELS * self.devicePixelRatioF() / longest)),
        )
        made = self._results.get(
            PREVIEW_JOB,
            (self._previews, name, shown),
            partial(_render_preview, self._previews, describe, shown),
            True,
        )
        self.show_problem(self._results.problem(PREVIEW_JOB))
        self.preview.image, text = made or (QImage(), "Drawing…")
        self.measures.show_text(text)
        return self.preview.update()

    def _arrived(self, name: str) -> None:
        if name == PREVIEW_JOB:
            self.changed()

    def _stop(self) -> None:
        self._results.arrived.disconnect(self._arrived)
        self._results.forget(PREVIEW_JOB)
        self._previews.close()


def _render_preview(
    previews: PreviewRenderer, describe: Describe, options: FigureOptions, _: Progress
) -> tuple[QImage, str]:
    """Render the preview and describe its size. It is safe to create a QImage on a worker thread."""
    image = QImage.fromData(previews.render(describe(options), options))
    width, height = options.size or (image.width() / options.dpi, image.height() / options.dpi)
    return image, f"{width:.3g} × {height:.3g} inches, with text of {options.points:g} points"
