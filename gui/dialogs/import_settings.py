"""A form that describes the source, and sets how to read it: the size, colour mode and classes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from engine.core.phrases import format_list
from engine.errors import InputError
from engine.pipeline.result import Analysis
from engine.settings import LABEL_RULES
from gui.dialogs.forms import FormDialog, choose_path
from gui.session.state import State
from gui.widgets.controls import Choice, NumberBox, label, row

SIZES = (("auto", "Automatic"), ("native", "As they are"), ("custom", "Width × height"))
COLORS = (("auto", "Automatic"), ("gray", "Grey"), ("rgb", "Colour"))
FITS = (
    ("extend", "Scale, and extend its border"),
    ("crop", "Scale and crop the centre"),
    ("pad", "Scale and pad"),
    ("stretch", "Stretch"),
)
BACKGROUNDS = {"white": "White", "black": "Black", "gray": "Grey"}
RULES = {"auto": "Automatic", "folder": "Folder names", "filename": "File names", "none": "No classes"}
CHOOSE_FILE = ""
_RESET_FOR_NEW_LABEL_RULE: dict[str, Any] = {
    "classes": (),
    "where": (),
    "class_column": "",
    "split_column": "",
}


def _format_counts(counts: Mapping[str, int], most: int) -> str:
    texts = [f"{name[:30]}{'…' if len(name) > 30 else ''} ({count:,})" for name, count in counts.items()]
    return format_list(texts, most, str)


class ImportSettings(FormDialog):
    def __init__(self, parent: QWidget, state: State, analysis: Analysis) -> None:
        super().__init__(parent, "Import Settings", "Apply")
        self.setMinimumWidth(520)
        self._state, settings, dataset = state, state.settings, analysis.dataset
        found, classes = dataset.stats, analysis.labels.classes.counts()
        skipped = f"; {len(dataset.skipped):,} skipped" if dataset.skipped else ""
        facts = {"Found": analysis.format_count(len(dataset.files)) + skipped}
        if not dataset.is_table:
            facts["Sizes"] = _format_counts(found.sizes, 4) + (
                f"; {found.resized_count:,} resized" if found.resized_count else ""
            )
            facts["Depth"] = _format_counts(found.depths, 4)
            facts["In colour"] = f"{found.color_count:,}" if found.color_count else "None"
        facts["Label rule"] = analysis.source_labels.description
        facts["Classes"] = _format_counts(classes, 12) or "None"
        self.facts = {name: label(text, wrap=True) for name, text in facts.items()}
        for name, fact in self.facts.items():
            self.add(f"{name}:", fact)

        self.sizing = Choice(
            "Working size",
            self._enable,
            "Automatic keeps images of up to 100,000 pixels, and shrinks larger ones to 256 on the "
            "longer side.",
        )
        self.sizing.set_items(SIZES, settings.size if settings.size in ("auto", "native") else "custom")
        self.wide, self.high = NumberBox("Width", lambda _: None), NumberBox("Height", lambda _: None)
        self.color = Choice(
            "Colour", lambda _: None, "Automatic is colour only if some image has channels that differ."
        )
        self.fit = Choice("Fit", lambda _: None, "What happens to an image of another shape.")
        self.background = Choice("Background", lambda _: None, "What lies behind transparency and padding.")
        self.color.set_items(COLORS, settings.color)
        self.fit.set_items(FITS, settings.fit)
        self.background.set_items(
            ({settings.background: settings.background} | BACKGROUNDS).items(), settings.background
        )
        self.rule = Choice("Classes from", self._choose_rule, width=20)
        self._offer_rules(settings.labels)
        if not dataset.is_table:
            self.wide.set_range_and_value(dataset.shape[1], 30_000)
            self.high.set_range_and_value(dataset.shape[0], 30_000)
            self.add("Working size:", row((self.sizing, 1), self.wide, "×", self.high))
            self.add("C&olour:", self.color)
            self.add("&Fit:", self.fit)
            self.add("&Background:", self.background)
        self.add("C&lasses from:", self.rule)
        self._enable(self.sizing.value)

    def _enable(self, size: str) -> None:
        for side in (self.wide, self.high):
            side.setEnabled(size == "custom")

    def _offer_rules(self, rule: str) -> None:
        self._rule = rule
        own = {} if rule in RULES else {rule: "The source's own" if rule in LABEL_RULES else Path(rule).name}
        self.rule.set_items((RULES | own | {CHOOSE_FILE: "A labels file…"}).items(), rule)

    def _choose_rule(self, rule: str) -> None:
        self._offer_rules(self._rule if rule == CHOOSE_FILE else rule)
        if rule == CHOOSE_FILE:
            filters = ("Tables (*.csv *.tsv *.txt *.xlsx)", "All files (*)")
            choose_path(
                self, "Choose a Labels File", lambda path: self._offer_rules(str(path)), filters=filters
            )

    def submit(self) -> None:
        if not self._state.ready:
            raise InputError("Another source is being opened.")
        old = self._state.settings
        size = (
            f"{self.wide.value()}x{self.high.value()}" if self.sizing.value == "custom" else self.sizing.value
        )
        self._state.apply(
            size=size,
            color=self.color.value,
            fit=self.fit.value,
            background=self.background.value,
            labels=self.rule.value,
            # Changing the image size resets the region, because the region is given in pixels. Changing where
            # the labels come from resets every setting that uses the old class names.
            region=old.region if size == old.size else None,
            **({} if self.rule.value == old.labels else _RESET_FOR_NEW_LABEL_RULE),
        )
