"""Outliers, duplicates and suspect labels. A list that cannot be made is empty, and its figure says why."""

from dataclasses import replace

import numpy as np

from engine.analysis.duplicates import Duplicates
from engine.analysis.findings import Findings
from engine.analysis.outliers import Outliers
from engine.analysis.reconstruction import reconstruct
from engine.analysis.suspects import Suspects
from engine.display.palette import MARKER
from engine.display.samples import coloring
from engine.display.view import View
from engine.export.figures import parts
from engine.export.figures.drawing import (
    Axis,
    Drawing,
    Label,
    Layer,
    Marks,
    Panels,
    Plot,
    Points,
    Sheet,
    Tile,
)
from engine.export.figures.pictures import difference_tiles
from engine.export.figures.plots import SCATTER_SIZE, selection_rings
from engine.export.results.tiles import first_of, in_rows, sample_tile, sheet_drawing
from engine.export.spreadsheet import Table
from engine.result import Analysis, rank_text

ACROSS, MOST_LISTED, MOST_LABELLED = 8, 32, 5


def findings_figures(analysis: Analysis, view: View, findings: Findings) -> list[Drawing]:
    """Of the lists that hold something."""
    drawings = []
    if len(findings.outliers.samples):
        drawings += [
            residual_figure(analysis, view, findings.outliers),
            outliers_figure(analysis, findings.outliers),
        ]
    if findings.duplicates.groups:
        drawings.append(duplicates_figure(analysis, findings.duplicates))
    if len(findings.suspects.samples):
        drawings.append(suspects_figure(analysis, findings.suspects))
    return drawings


def findings_tables(analysis: Analysis, findings: Findings) -> list[Table]:
    return [
        outliers_table(analysis, findings.outliers),
        suspects_table(analysis, findings.suspects),
        duplicates_table(analysis, findings.duplicates),
    ]


def reasons(findings: Findings) -> list[str]:
    return [
        found.reason for found in (findings.outliers, findings.duplicates, findings.suspects) if found.reason
    ]


def residual_figure(analysis: Analysis, view: View, outliers: Outliers) -> Drawing:
    colors, count = coloring(analysis, view.color_by), min(MOST_LABELLED, len(outliers.samples))
    order = np.argsort(outliers.samples)
    t2, residuals = outliers.t2[order], outliers.residuals[order]
    rings, more = selection_rings(analysis, view, t2, residuals) if count else ([], ())
    layers: list[Layer] = [Points(t2, residuals, colors.groups.codes[: len(order)], colors.colors), *rings]
    layers += [
        Label(outliers.t2[rank], outliers.residuals[rank], str(rank + 1), (4, 3)) for rank in range(count)
    ]
    layers.append(Marks(outliers.t2[:count], outliers.residuals[:count], "ring", MARKER))
    at = f"at k = {rank_text(analysis.k)}"
    plot = Plot(tuple(layers), Axis(f"Hotelling's T² {at}"), Axis(f"Residual (RMSE) {at}"))
    worst = "; ".join(
        f"{rank}: {file}" for rank, file in enumerate(analysis.files(outliers.samples[:count]), 1)
    )
    note = outliers.reason or f"The worst outliers are ringed. {worst}."
    body = Panels((plot,), size=SCATTER_SIZE)
    return Drawing("residuals", "Residual against T²", body, parts.legend_of(colors, True, more), note=note)


def outliers_figure(analysis: Analysis, outliers: Outliers) -> Drawing:
    """The worst, each image above a map of where it differs from its reconstruction."""
    shown = outliers.samples[: MOST_LISTED if analysis.is_table else 2 * ACROSS].tolist()
    tiles = [
        sample_tile(analysis, sample, f"score {outliers.scores[rank]:.1f}")
        for rank, sample in enumerate(shown)
    ]
    note = outliers.reason or f"The {len(shown)} {analysis.noun}s that are least like the rest, worst first"
    if analysis.is_table or analysis.stand_in or not shown:
        return sheet_drawing(analysis, "outliers", "Outliers", Sheet(tuple(tiles)), note)
    maps, bar = difference_tiles(
        analysis, np.stack([reconstruct(analysis, one, analysis.k).difference for one in shown])
    )
    rows = [row[start : start + ACROSS] for start in range(0, len(shown), ACROSS) for row in (tiles, maps)]
    below = f"Below each is its difference from its reconstruction at k = {rank_text(analysis.k)}"
    return replace(sheet_drawing(analysis, "outliers", "Outliers", in_rows(rows), note, below), color_bar=bar)


def duplicates_figure(analysis: Analysis, duplicates: Duplicates) -> Drawing:
    rows, groups = list[list[Tile | None]](), duplicates.groups[: MOST_LISTED // 2]
    for number, group in enumerate(groups, 1):
        kind = f"{number}: {'exact' if group.exact else 'near'}, {len(group.samples):,}"
        tiles = [sample_tile(analysis, sample, kind) for sample in group.samples[:ACROSS]]
        if rows and len(rows[-1]) + 1 + len(tiles) <= ACROSS:
            rows[-1] += [None, *tiles]
        else:
            rows.append([*tiles])
    key = "Below each is its group, whether the copies are exact, and how many there are"
    notes = (
        (first_of(len(groups), len(duplicates.groups)), key)
        if groups
        else (duplicates.reason or "No duplicates",)
    )
    return sheet_drawing(analysis, "duplicates", "Duplicates", in_rows(rows), *notes)


def suspects_figure(analysis: Analysis, suspects: Suspects) -> Drawing:
    classes = analysis.classes
    tiles = tuple(
        sample_tile(analysis, sample, classes.name_of(sample), f"→ {classes.names[code]}")
        for sample, code in zip(suspects.samples[:MOST_LISTED], suspects.suggested, strict=False)
    )
    key = "Each with its class and, after the arrow, the one that its neighbours suggest; worst first"
    notes = (
        (first_of(len(tiles), len(suspects.samples)), key)
        if tiles
        else (suspects.reason or "No suspect labels",)
    )
    sheet = Sheet(tiles, min(ACROSS, len(tiles)) or None)
    return sheet_drawing(analysis, "suspects", "Suspect labels", sheet, *notes)


def outliers_table(analysis: Analysis, outliers: Outliers) -> Table:
    columns = (analysis.files(outliers.samples), outliers.scores, outliers.residuals, outliers.t2)
    return Table("outliers", ("file", "score", "residual", "t2"), columns)


def suspects_table(analysis: Analysis, suspects: Suspects) -> Table:
    own, names = analysis.classes.take(suspects.samples).texts(), analysis.classes.names
    columns = (
        analysis.files(suspects.samples),
        own,
        [names[code] for code in suspects.suggested],
        suspects.scores,
    )
    return Table("suspects", ("file", "class", "suggested", "score"), columns)


def duplicates_table(analysis: Analysis, duplicates: Duplicates) -> Table:
    sizes = [len(group.samples) for group in duplicates.groups]
    files = [file for group in duplicates.groups for file in analysis.files(group.samples)]
    return Table(
        "duplicates",
        ("group", "file"),
        (np.repeat(np.arange(1, len(sizes) + 1), np.array(sizes, int)), files),
    )
