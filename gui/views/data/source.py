"""A view that shows how the source was read, with controls to read it differently."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QDialog, QFormLayout, QFrame, QLineEdit, QScrollArea, QWidget

from engine.analysis.guidance import confounds
from engine.analysis.options import View
from engine.core.dataset import SourceAxes
from engine.errors import InputError
from engine.export.summary import reading_notes
from engine.pipeline.result import Analysis
from engine.settings import Settings
from engine.sources.metadata.discovery import is_one_file
from engine.sources.stacks import describe_axes, fixed_indices
from gui.dialogs.import_settings import ImportSettings
from gui.dialogs.subset_form import SubsetForm
from gui.glossary import explain
from gui.linked.choices import ChannelChoice, HintRow
from gui.session.state import State
from gui.theme import Role
from gui.views.data.columns import DataPanel
from gui.widgets.controls import (
    Choice,
    NumberBox,
    button,
    check_box,
    column,
    format_tooltip,
    label,
    row,
    with_properties,
)

MAX_AXES = 8
# The ways to handle missing values. The key is True for a table and False for images.
MISSING_VALUE_CHOICES = {
    True: (("drop", "Leave their rows out"), ("mean", "Fill with the column's mean")),
    False: (("drop", "Use the pixels valid in all"), ("mean", "Fill with the other images' mean")),
}


class ReadingView(DataPanel):
    title = "What was read"
    help = "How the source was understood. Every change here can be undone."

    def build(self) -> None:
        state, apply = self.state, self.state.apply
        self.summary, self.notes, self.hint = label(wrap=True), label(muted=True, wrap=True), HintRow(state)
        self.array = Choice(
            "Array", self._choose_array, "The array, series or worksheet with the samples.", 16
        )
        self.order = self._text("What each axis is", self._choose_order)
        self.order.setToolTip(
            format_tooltip(
                "A letter for each axis: Y and X for the picture, T for time, Z for depth, "
                "C for channels, S for red, green and blue, and N for any other."
            )
        )
        self.along = Choice("Sample axis", self._choose_axis, "The axis that the samples run along.", 10)
        self.slices = [
            NumberBox(f"Index on axis {axis}", partial(self._slice, axis)) for axis in range(MAX_AXES)
        ]
        self.every = NumberBox(
            "Every", lambda count: apply(every=count), "Read only every Nth frame, file or row."
        )
        self.channel = ChannelChoice(state)
        self.missing = Choice("Missing values", lambda how: apply(missing=how), width=16)
        self.ignore = self._text(
            "Files to ignore", lambda text: apply(ignore=tuple(filter(None, map(str.strip, text.split(";")))))
        )
        self.ignore.setPlaceholderText("Such as *_old.png; drafts")
        self.keep_all = check_box("Read masks and other companions too", lambda on: apply(keep_all=on))
        self.plain = check_box(
            "Take each page as a plain picture",
            self._choose_plain,
            "As a viewer shows it: without the file's axes, and with its display table.",
        )
        self.scale = check_box(
            "&Scale each column to unit variance", lambda on: apply(scale=on), explain("Scale")
        )
        self.transpose = check_box("The samples are in the col&umns", self._transpose, explain("Transpose"))
        self.form, self.sliced = QFormLayout(), QWidget()
        self.sliced.setLayout(row(*self.slices, None))
        for name, control in (
            ("Array", self.array),
            ("Axes", self.order),
            ("Samples along", self.along),
            ("Only index", self.sliced),
            ("Show", self.channel),
            ("One in every", self.every),
            ("Missing values", self.missing),
            ("Ignore", self.ignore),
            ("", self.keep_all),
            ("", self.plain),
            ("", self.scale),
            ("", self.transpose),
        ):
            self.form.addRow(name and f"{name}:", control)
        more = row(
            button("Size, Colour and Fit…", partial(self._open, ImportSettings)),
            button("Subset…", partial(self._open, SubsetForm)),
            None,
        )
        content, area = QWidget(), QScrollArea(widgetResizable=True)
        content.setLayout(column(self.summary, self.notes, self.hint, self.form, more, None))
        area.setWidget(content)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setBackgroundRole(Role.Base)
        self.arrange(area)

    def _text(self, name: str, entered: Callable[[str], None]) -> QLineEdit:
        box = with_properties(QLineEdit(), accessibleName=name)

        def finished() -> None:
            if box.isModified():
                box.setModified(False)
                entered(box.text())

        box.editingFinished.connect(finished)
        return box

    def redraw(self, analysis: Analysis, view: View) -> None:
        dataset, settings, axes = analysis.dataset, self.state.settings, analysis.dataset.axes or SourceAxes()
        self.summary.setText(f"{dataset.name}: {analysis.description}. {analysis.labels.description}.")
        axis_notes = (
            [describe_axes(axes, dataset.stats.band_count, not is_one_file(dataset))] if axes.letters else []
        )
        self.notes.setText(
            "\n".join(dict.fromkeys([*axis_notes, *reading_notes(analysis)]))
            or "Every file was read as it is."
        )
        hints = [
            hint
            for hint in self.request_tool_result(confounds.TOOL, analysis) or ()
            if hint.remedy not in ("normalize", "align")
        ]
        self.hint.show_hint(hints[0] if hints else None)
        table, has_image_axes = dataset.is_table, bool(axes.letters) and not dataset.is_table
        is_folder = not table and not is_one_file(dataset) and dataset.root is not None
        shown = {
            self.array: len(axes.arrays) > 1,
            self.order: bool(axes.letters) and (axes.guessed or bool(settings.axis_order)) and not table,
            self.along: has_image_axes and len(axes.letters) > 2,
            self.sliced: has_image_axes and len(axes.letters) > 2,
            self.channel: len(dataset.shape) == 3,
            self.missing: table or dataset.missing_pixels is not None or settings.missing != "drop",
            self.ignore: is_folder,
            self.keep_all: is_folder,
            self.plain: not table
            and (bool(axes.letters) or settings.reads_plain_pages or dataset.missing_pixels is not None),
            self.scale: table,
            self.transpose: table,
        }
        self.channel.follow(analysis, settings)
        for control, visible in shown.items():
            self.form.setRowVisible(control, visible)
        arrays = [(name, name) for name in axes.arrays]
        if not axes.array or not (axes.guessed or table):
            arrays.insert(0, ("", "All"))
        self.array.set_items(arrays, axes.array)
        self._offer_axes(axes, settings)
        self.every.set_range_and_value(settings.every, 1_000_000)
        self.missing.set_items(MISSING_VALUE_CHOICES[table], settings.missing)
        for box, text in ((self.order, axes.letters), (self.ignore, "; ".join(settings.ignore))):
            if not box.isModified():
                box.setText(text)
        self.plain.setChecked(settings.reads_plain_pages)
        for name in ("keep_all", "scale", "transpose"):
            getattr(self, name).setChecked(getattr(settings, name))

    def _offer_axes(self, axes: SourceAxes, settings: Settings) -> None:
        named = [f"{letter} ({side:,})" for letter, side in zip(axes.letters, axes.shape, strict=True)]
        choices = [(str(axis), text) for axis, text in enumerate(named)]
        if axes.sample_axis is None:
            choices.insert(0, ("", "None"))
        self.along.set_items(choices, str(axes.sample_axis))
        self._fixed = fixed_indices(axes, settings)
        for axis, box in enumerate(self.slices):
            free = (
                axis < len(named)
                and axis != axes.sample_axis
                and axes.letters[axis] not in "YX"
                and axes.shape[axis] > 1
            )
            box.setVisible(free)
            if free:
                box.setPrefix(f"{axes.letters[axis]} ")
                box.setSpecialValueText(f"All of {axes.letters[axis]}")
                box.set_range_and_value(self._fixed.get(axis, -1), axes.shape[axis] - 1, -1)
        if not any(box.isVisibleTo(self.sliced) for box in self.slices):
            self.form.setRowVisible(self.sliced, False)

    def _reshape(self, text: str, **changes: Any) -> None:
        """Apply changes that alter the samples' shape.

        Also reset the region and the channel, because they refer to the old shape.
        """
        self.state.edit(text, **{"channel": None, "region": None, **changes})

    def _choose_array(self, name: str) -> None:
        reset = {
            "slice": (),
            "sample_axis": "",
            "axis_order": "",
            "class_column": "",
            "classes": (),
            "where": (),
        }
        self._reshape("Array", array=name, **reset)

    def _choose_order(self, letters: str) -> None:
        try:
            self._reshape("Axes", axis_order=letters.strip(), slice=(), sample_axis="")
        except InputError as error:
            self.state.problem.emit(str(error))

    def _choose_axis(self, axis: str) -> None:
        self._reshape(
            "Sample Axis",
            sample_axis=axis,
            slice={fixed_axis: index for fixed_axis, index in self._fixed.items() if str(fixed_axis) != axis},
        )

    def _slice(self, axis: int, index: int) -> None:
        self.state.edit(
            "Slice",
            channel=None,
            slice={
                fixed_axis: fixed_index
                for fixed_axis, fixed_index in (self._fixed | {axis: index}).items()
                if fixed_index >= 0
            },
        )

    def _choose_plain(self, on: bool) -> None:
        self._reshape("Plain Pages", plain=on, slice=(), sample_axis="", axis_order="")

    def _transpose(self, on: bool) -> None:
        self.state.edit(
            "Transpose", transpose=on, drop_column=(), class_column="", split_column="", classes=(), where=()
        )

    def _open(self, form: Callable[[QWidget, State, Analysis], QDialog]) -> None:
        if self.state.analysis:
            form(self.window(), self.state, self.state.analysis).open()
