"""Write a set of outputs into a folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from engine.display.view import View
from engine.export.earlier import earlier_outputs
from engine.export.figures import Drawing, FigureOptions, available, describe, render
from engine.export.figures.parts import STAGE, to_rebuild
from engine.export.files import write_whole
from engine.export.folder import whole_run
from engine.export.originals import originals_among, spare_originals
from engine.export.spreadsheet import Table, write_csv
from engine.export.summary import as_json, summary_of
from engine.export.tables import tables_of, write_model
from engine.pipeline import cluster, needs_tree
from engine.progress import Progress, silent
from engine.result import Analysis

Writer = Callable[[Path], None]


def export_all(
    analysis: Analysis,
    view: View,
    folder: Path,
    options: FigureOptions | None,
    progress: Progress = silent,
    apart: bool = False,
    *,
    figures: Sequence[str] | None = None,
    tables: bool = True,
    findings: bool = False,
    report: bool = False,
    compare: bool = False,
    noted: Callable[[str], None] = lambda _: None,
    just_read: bool = False,
    edits_file: Path | None = None,
) -> list[Path]:
    """The files written. No `options` means no figure files; no `figures` means all that there are.

    A tree that is still to build is built. Any thread may call, with `apart` if there are others.
    `noted` is told why a list of findings could not be made. Unless the source was `just_read`, a report
    reads it again, to give a command that holds for it as it is now. `edits_file` is the user's own.
    """
    analysis = cluster(analysis, progress) if needs_tree(analysis) else analysis
    drawings, sheets, others = list[Drawing](), list[Table](), dict[str, Writer]()
    if tables:
        sheets += tables_of(analysis, progress)
        others["model.npz"] = partial(write_model, analysis=analysis, progress=progress)
    names = [name for name in available(analysis) if figures is None or name in figures]
    for done, name in enumerate(names if options or report else ()):

        def composing(*_: object, done: int = done) -> None:
            progress(STAGE, done, len(names))

        composing()
        drawings.append(describe(name, analysis, view, composing))
    drawn, comparison, notes = list(drawings), None, list[str]()  # the report may show more than is `drawn`
    if compare:
        from engine.analysis.compare import compare as compare_methods
        from engine.export.results import comparison as compared

        comparison = compare_methods(analysis, progress)
        sheets += [compared.comparison_table(comparison), compared.storage_table(comparison)]
        sample = to_rebuild(analysis, view)[0]
        drawings += [compared.side_by_side(comparison, sample), compared.error_against_storage(comparison)]
        drawn = list(drawings)
    if findings or report:
        from engine.analysis.findings import find
        from engine.export.results.findings import findings_figures, findings_tables, reasons

        found = find(analysis, progress)
        drawings += findings_figures(analysis, view, found) if options or report else []
        if findings:
            sheets += findings_tables(analysis, found)
            drawn, notes = drawings, reasons(found)
    if report:
        from engine.export.report.command import EDITS, reproducing
        from engine.export.report.page import report_page
        from engine.export.report.repeating import repeating

        settings, caveat = repeating(analysis, just_read, progress)
        command = reproducing(settings, *["--compare"] * compare, "--findings", "--report", caveat=caveat)
        page = report_page(analysis, drawings, found, comparison, command, progress, apart)
        others["report.html"] = partial(write_whole, data=page)
        if command.edits:
            others[EDITS] = partial(write_whole, data=command.edits)
    if tables:
        others["summary.json"] = partial(write_whole, data=as_json(summary_of(analysis, notes)))
    for note in notes:
        noted(note)
    # A report's own edits.json holds all that the user's did, and so may take its place.
    inputs = [str(edits_file)] if edits_file and not (report and command.edits) else []
    return write_outputs(
        analysis, folder, drawn, sheets, options, progress, apart, others=others, inputs=inputs
    )


def write_outputs(
    analysis: Analysis,
    folder: Path,
    drawings: Sequence[Drawing],
    tables: Sequence[Table],
    options: FigureOptions | None,
    progress: Progress = silent,
    apart: bool = False,
    *,
    others: Mapping[str, Writer] | None = None,
    inputs: Iterable[str] = (),
) -> list[Path]:
    """All or none, in place of an earlier run's. No file of the source, or of `inputs`, is touched."""
    folder, inputs = Path(folder), list(inputs)
    writers: dict[str, Writer] = {
        **{f"{table.name}.csv": partial(write_csv, table=table, progress=progress) for table in tables},
        **(others or {}),
    }
    pictures = [f"{drawing.name}.{options.format}" for drawing in drawings] if options else []
    paths = [folder / name for name in (*writers, *pictures)]
    spare_originals(analysis, paths, inputs)

    def outdated() -> list[Path]:
        earlier = earlier_outputs(folder)
        kept = originals_among(analysis, earlier, inputs)
        return [path for path in earlier if path not in kept]

    with whole_run(folder, outdated) as stage:
        for name, write in writers.items():
            write(stage / name)
        if options:
            with closing(render(drawings, options, progress, apart)) as files:
                for name, data in zip(pictures, files, strict=True):
                    write_whole(stage / name, data)
    return paths
