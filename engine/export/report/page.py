"""What the report says, in order."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from engine.analysis.compare import BASES, Comparison
from engine.analysis.findings import Findings
from engine.analysis.reconstruction import error_text
from engine.analysis.tree import adjusted_rand_index
from engine.export.figures import Drawing, FigureOptions, render
from engine.export.report import markup
from engine.export.report.command import EDITS, Command
from engine.export.report.markup import tag
from engine.export.report.methods import methods_paragraph
from engine.export.report.repeating import CHANGED
from engine.export.summary import notes_of, portable, skipped_of
from engine.progress import Progress
from engine.result import Analysis, rank_text
from engine.settings import LABEL_RULES, METHODS
from engine.sources.examples import PREFIX
from engine.version import __version__

DPI = 180
ROWS, MOST_ROWS = 10, 1000
_FINDINGS = ("residuals", "outliers", "duplicates", "suspects")


def report_page(
    analysis: Analysis,
    drawings: Sequence[Drawing],
    findings: Findings,
    comparison: Comparison | None,
    command: Command,
    progress: Progress,
    apart: bool,
) -> bytes:
    """`drawings` include those of the findings and the comparison, which go to their own sections."""
    with closing(render(drawings, FigureOptions("png", DPI), progress, apart)) as files:
        figures = {one.name: markup.figure(one, png, DPI) for one, png in zip(drawings, files, strict=True)}
    found = {name: figures.pop(name, "") for name in _FINDINGS}
    compared = [figures.pop(name) for name in ("compare", "compare_storage") if name in figures]
    sections = {
        "Methods": [tag("p", methods_paragraph(analysis))],
        "Figures": list(figures.values()),
        "Numbers": _numbers(analysis),
        "Comparison": [*_comparison(comparison), *compared] if comparison else [],
        "Findings": _findings(analysis, findings, found),
        "Skipped files": _skipped(analysis),
        "Reproducing": _reproducing(analysis, command),
    }
    anchors = {title: title.split()[0].lower() for title, content in sections.items() if content}
    name, software = analysis.dataset.name, f"EigenLens {__version__}"
    body = [tag("h1", name), tag("p", f"{analysis.description}. Analysed with {software}.")]
    body.append(
        "<nav>" + " ".join(f'<a href="#{anchor}">{title}</a>' for title, anchor in anchors.items()) + "</nav>"
    )
    body.append(markup.numbers(_headline(analysis)))
    body += [markup.bullets(notes)] if (notes := notes_of(analysis)) else []
    for title, anchor in anchors.items():
        body += [f'<h2 id="{anchor}">{title}</h2>', *sections[title]]
    return markup.page(f"{name} - EigenLens", software, body)


def _headline(analysis: Analysis) -> list[tuple[str, str]]:
    pairs = [
        ("Method", METHODS[analysis.settings.method]),
        ("k", rank_text(analysis.k)),
        ("Variance kept", f"{analysis.variance_kept:.1%}"),
        ("RMSE at k", f"{np.sqrt(np.mean(np.square(analysis.errors))):.3g}"),
    ]
    if clustering := analysis.clustering:
        pairs.append(("Clusters", f"{clustering.count:,}"))
        if (agreement := adjusted_rand_index(analysis.classes, clustering.clusters)) is not None:
            pairs.append(("Adj. Rand index", f"{agreement:z.2f}"))
    return pairs


def _numbers(analysis: Analysis) -> list[str]:
    parts = []
    for spectrum, k in zip(analysis.model.spectra, analysis.k, strict=True):
        shown = sorted({*range(min(ROWS, len(spectrum))), k - 1})
        rows = [
            (
                f"{i + 1:,}",
                f"{spectrum.eigenvalues[i]:.6g}",
                f"{spectrum.ratios[i]:.2%}",
                f"{spectrum.ccr[i]:.2%}",
            )
            for i in shown
        ]
        levels = [spectrum.marker_label(level) for level in (0.8, 0.9, 0.95) if spectrum.reaches(level)]
        parts.append(tag("h3", spectrum.noun.capitalize()))
        parts.append(tag("p", "; ".join([f"The total variance is {spectrum.total:.6g}", *levels]) + "."))
        parts.append(markup.table(("Number", "Eigenvalue", "Share", "Cumulative"), rows, 0))
    if counts := list(analysis.classes.counts().items()):
        listed = ", ".join(f"{name} ({count:,})" for name, count in counts[:MOST_ROWS])
        parts += [tag("h3", "Classes"), tag("p", f"{analysis.labels.description}: {listed}.")]
        parts += _rest(len(counts), MOST_ROWS)
    return parts


def _comparison(comparison: Comparison) -> list[str]:
    header = ("Method", "k", "Variance", "Per image", "Basis", "Matrix", "RMSE", "Fit (s)", "Rand index")
    parts = []
    for name, table in comparison.tables.items():
        rows = [
            (
                *(METHODS[row.method], rank_text(row.k), f"{row.variance:.1%}", f"{row.per_image:,}"),
                *(f"{row.basis:,}", row.matrices, error_text(row.error), f"{row.seconds:.2f}"),
                "" if row.ari is None else f"{row.ari:z.2f}",
            )
            for row in table.rows
        ]
        parts += [tag("h3", BASES[name]), tag("p", table.rule), markup.table(header, rows)]
    return parts


def _findings(analysis: Analysis, findings: Findings, figures: dict[str, str]) -> list[str]:
    outliers, duplicates, suspects = findings.outliers, findings.duplicates, findings.suspects
    classes = analysis.classes
    worst = [
        (
            analysis.file(sample),
            f"{outliers.scores[i]:.1f}",
            f"{outliers.residuals[i]:.3g}",
            f"{outliers.t2[i]:.1f}",
        )
        for i, sample in enumerate(outliers.samples[:ROWS])
    ]
    copies = [
        (
            "exact" if group.exact else "near",
            ", ".join(analysis.files(group.samples[:ROWS])),
            f"{len(group.samples):,}",
        )
        for group in duplicates.groups[: 5 * ROWS]
    ]
    doubts = [
        (
            analysis.file(sample),
            classes.name_of(sample),
            classes.names[suspects.suggested[i]],
            f"{suspects.scores[i]:.2f}",
        )
        for i, sample in enumerate(suspects.samples[:ROWS])
    ]

    def listed(
        title: str, reason: str, header: Sequence[str], rows: Sequence[Sequence[str]], texts: int
    ) -> list[str]:
        return [
            tag("h3", title),
            markup.table(header, rows, texts) if rows else tag("p", reason or "None were found."),
        ]

    return [
        *listed("Outliers", outliers.reason, ("File", "Score", "Residual", "T²"), worst, 1),
        figures["outliers"] + figures["residuals"],
        *listed("Duplicates", duplicates.reason, ("Copies", "Files", "Count"), copies, 2),
        *_rest(len(duplicates.groups), len(copies)),
        figures["duplicates"],
        *listed("Suspect labels", suspects.reason, ("File", "Class", "Suggested", "Score"), doubts, 3),
        *_rest(len(suspects.samples), len(doubts)),
        figures["suspects"],
    ]


def _skipped(analysis: Analysis) -> list[str]:
    if not (skipped := skipped_of(analysis)):
        return [tag("p", "No file was skipped.")]
    return [markup.table(("File", "Reason"), skipped[:MOST_ROWS], 2), *_rest(len(skipped), MOST_ROWS)]


def _reproducing(analysis: Analysis, command: Command) -> list[str]:
    settings = portable(analysis.settings)
    needed = [] if settings["source"].startswith(PREFIX) else [settings["source"]]
    needed += [] if settings["labels"] in LABEL_RULES else [settings["labels"]]
    where = f"In the folder that holds {' and '.join(needed)}, this" if needed else "This"
    claim = "repeats the analysis" if command.caveat == CHANGED else "gives the same numbers"
    parts = [tag("p", f"{where} command {claim}. {command.caveat}".strip())]
    parts.append(f"<pre>{tag('code', command.line)}</pre>")
    if command.powershell != command.line:
        parts += [tag("p", "In PowerShell:"), f"<pre>{tag('code', command.powershell)}</pre>"]
    if command.edits:
        link = markup.download(EDITS, command.edits)
        parts.append(
            f"<p>It reads the class edits and chosen files from {link}. Save that in the same folder.</p>"
        )
    return parts


def _rest(count: int, shown: int) -> list[str]:
    return [tag("p", f"These are the first {shown:,} of {count:,}.")] if count > shown else []
