"""The sections of the report, and their order."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

import numpy as np

from engine.core.outputs import Heading, ReportPart, ReportTable
from engine.core.phrases import format_percent
from engine.core.progress import Progress
from engine.export.report import markup
from engine.export.report.command import EDITS_FILE, ReproductionCommand
from engine.export.report.markup import tag
from engine.export.report.methods_paragraph import methods_paragraph
from engine.export.report.reproduce import CAVEATS_WITH_OTHER_NUMBERS
from engine.export.summary import collect_notes, list_skipped, portable_settings
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.figures.rendering import render
from engine.methods.clustering.tree import adjusted_rand_index
from engine.pipeline.result import Analysis
from engine.settings import LABEL_RULES
from engine.sources.examples import EXAMPLE_PREFIX
from engine.version import __version__

REPORT_DPI = 180
# The table of eigenvalues lists this many components. It always includes component k as well.
LISTED_COMPONENTS = 10
MAX_LISTED_ROWS = 1000


def report_page(
    analysis: Analysis,
    tool_sections: Mapping[str, Sequence[ReportPart | Drawing]],
    command: ReproductionCommand,
    progress: Progress,
    apart: bool,
) -> bytes:
    """Return the report's HTML.

    The first section in `tool_sections` is placed before the section "Numbers". The rest follow "Numbers".
    """
    first, *others = tool_sections.items()
    parts: dict[str, Sequence[ReportPart | Drawing]] = dict(
        [("Methods", [methods_paragraph(analysis)]), first, ("Numbers", _numbers_section(analysis)), *others]
    )
    skipped = list_skipped(analysis)
    listed = ReportTable(("File", "Reason"), skipped[:MAX_LISTED_ROWS], 2, len(skipped))
    parts["Skipped files"] = [listed if skipped else "No file was skipped."]
    drawings = [part for section in parts.values() for part in section if isinstance(part, Drawing)]
    with closing(render(drawings, FigureOptions("png", REPORT_DPI), progress, apart)) as files:
        sections = {title: [_to_html(part, files) for part in section] for title, section in parts.items()}
    sections["Reproducing"] = _reproducing_section(analysis, command)
    anchors = {title: title.split()[0].lower() for title, content in sections.items() if content}
    name, software = analysis.dataset.name, f"EigenLens {__version__}"
    body = [tag("h1", name), tag("p", f"{analysis.description}. Analysed with {software}.")]
    body.append(
        "<nav>" + " ".join(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items()) + "</nav>"
    )
    body.append(markup.key_figures(_headline(analysis)))
    body += [markup.bullets(notes)] if (notes := collect_notes(analysis)) else []
    for title, anchor in anchors.items():
        body += [f'<h2 id="{anchor}">{title}</h2>', *sections[title]]
    return markup.page(f"{name} - EigenLens", software, body)


def _headline(analysis: Analysis) -> list[tuple[str, str]]:
    pairs = [
        ("Method", analysis.method.title),
        ("k", analysis.k_text),
        ("Variance kept", format_percent(analysis.variance_kept, 1)),
        ("RMSE at k", f"{np.sqrt(np.mean(np.square(analysis.errors))):.3g}"),
    ]
    if clustering := analysis.clustering:
        pairs.append(("Clusters", f"{clustering.count:,}"))
        if (agreement := adjusted_rand_index(analysis.classes, clustering.clusters)) is not None:
            pairs.append(("Adj. Rand index", f"{agreement:z.2f}"))
    return pairs


def _numbers_section(analysis: Analysis) -> list[ReportPart]:
    parts: list[ReportPart] = []
    for spectrum, k in zip(analysis.model.spectra, analysis.k, strict=True):
        shown = sorted({*range(min(LISTED_COMPONENTS, len(spectrum))), k - 1})
        rows = [
            (
                f"{i + 1:,}",
                f"{spectrum.eigenvalues[i]:.6g}",
                format_percent(spectrum.ratios[i], 2),
                format_percent(spectrum.ccr[i], 2),
            )
            for i in shown
        ]
        levels = [
            spectrum.marker_label(level) for level in (0.8, 0.9, 0.95) if spectrum.ccr[-1] >= level - 1e-6
        ]
        parts += [
            Heading(spectrum.noun.capitalize()),
            "; ".join([f"The total variance is {spectrum.total:.6g}", *levels]) + ".",
        ]
        quantity = "Variance added" if analysis.method.variance_note else "Eigenvalue"
        parts.append(ReportTable(("Number", quantity, "Share", "Cumulative"), rows, 0))
    if counts := list(analysis.classes.counts().items()):
        listed = ", ".join(f"{name} ({count:,})" for name, count in counts[:MAX_LISTED_ROWS])
        parts += [
            Heading("Classes"),
            f"{analysis.labels.description}: {listed}.{_truncation_note(len(counts), MAX_LISTED_ROWS)}",
        ]
    return parts


def _to_html(part: ReportPart | Drawing, files: Iterator[bytes]) -> str:
    match part:
        case Drawing():
            return markup.figure(part, next(files), REPORT_DPI)
        case Heading():
            return tag("h3", part.text)
        case ReportTable() if part.rows:
            rest = _truncation_note(part.total_rows, len(part.rows)).strip()
            return markup.table(part.header, part.rows, part.text_column_count) + (rest and tag("p", rest))
        case _:
            return tag("p", part if isinstance(part, str) else "None were found.")


def _reproducing_section(analysis: Analysis, command: ReproductionCommand) -> list[str]:
    settings = portable_settings(analysis.settings)
    needed = [] if settings["source"].startswith(EXAMPLE_PREFIX) else [settings["source"]]
    needed += [] if settings["labels"] in LABEL_RULES else [settings["labels"]]
    where = f"In the folder that holds {' and '.join(needed)}, this" if needed else "This"
    claim = (
        "has the same settings" if command.caveat in CAVEATS_WITH_OTHER_NUMBERS else "gives the same numbers"
    )
    parts = [tag("p", f"{where} command {claim}. {command.caveat}".strip())]
    parts.append(f"<pre>{tag('code', command.line)}</pre>")
    if command.powershell != command.line:
        parts += [tag("p", "In PowerShell:"), f"<pre>{tag('code', command.powershell)}</pre>"]
    if command.edits:
        link = markup.download(EDITS_FILE, command.edits)
        parts.append(
            f"<p>It reads the class edits and chosen files from {link}. Save that in the same folder.</p>"
        )
    return parts


def _truncation_note(count: int, shown: int) -> str:
    return f" These are the first {shown:,} of {count:,}." if count > shown else ""
