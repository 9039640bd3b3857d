"""Write a set of outputs into a folder."""

import zipfile
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from engine.analysis.options import View
from engine.analysis.tool import Tool, describe, figures_for, tools
from engine.core.archives import write_array
from engine.core.catalog import EXTRAS, MAIN
from engine.core.files import replacing, write_whole
from engine.core.outputs import Listing, ReportPart, Table
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.export.cleaned import copy
from engine.export.images import image_notes, writer_for
from engine.export.output_folder import whole_run
from engine.export.previous_run import EarlierFiles, find_earlier
from engine.export.protect_source import originals_among, spare_originals
from engine.export.spreadsheet import write_csv
from engine.export.summary import as_json, summary_of
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.figures.rendering import render
from engine.pipeline import completed
from engine.pipeline.result import Analysis
from engine.version import __version__

R = TypeVar("R")
Writer = Callable[[Path], None]


@dataclass
class Outputs:
    drawings: list[Drawing] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    others: dict[str, Writer] = field(default_factory=dict)  # by the names of their files
    notes: list[str] = field(default_factory=list)  # why a list could not be made, or is approximate
    report: list[ReportPart | Drawing] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)

    def add(
        self, tool: Tool[R], analysis: Analysis, view: View, result: R, figures: Collection[str] | None = None
    ) -> Self:
        """Its tables and these figures, or all. A figure that would hold nothing is left out."""
        reason = tool.reason(result)
        outputs = (one for name, one in tool.figures.items() if figures is None or name in figures)
        drawn = (one.make(analysis, view, result) for one in outputs if one.suits(analysis) and not reason)
        drawings = [drawing for drawing in drawn if drawing.plots or drawing.tiles]
        self.drawings += drawings
        self.tables += [
            one.make(analysis, view, result) for one in tool.tables.values() if one.suits(analysis)
        ]
        self.findings |= tool.findings(analysis, view, result) if tool.findings else {}
        self.notes += filter(None, (reason, tool.caveat(result)))
        self.report += [*(tool.report(analysis, view, result) if tool.report else ()), *drawings]
        return self


def export_all(
    analysis: Analysis,
    view: View,
    folder: Path,
    options: FigureOptions | None,
    progress: Progress = silent,
    apart: bool = False,
    *,
    figures: Collection[str] | None = None,
    tables: bool = True,
    extras: Collection[str] = (),
    write: Collection[str] = (),
    report: bool = False,
    noted: Callable[[str], None] = lambda _: None,
    warned: Callable[[str], None] | None = None,
    stated: Callable[[str], None] = lambda _: None,
    just_read: bool = False,
    edits_file: Path | None = None,
) -> list[Path]:
    """The files written. No `options` means no figure files; no `figures` means all that there are.

    `extras` are keys of EXTRAS, and `write` of WRITTEN. Any thread may call; among others, with `apart`.
    Unless the source was `just_read`, a report reads it again, to give a command that holds now.
    `edits_file` is the user's own. Notes about files that were kept or not copied go to `warned`, or else
    to `noted` with the others.
    """
    warned = warned or noted
    images = _image_writers(analysis, write, Path(folder), progress, warned)
    analysis, drawn, view = completed(analysis, progress), bool(options or report), view.styled(options)
    main = _of_group(MAIN, analysis, view, progress, figures if drawn else (), tables)
    sections, written = {"Figures": main.report}, Outputs(main.drawings, main.tables if tables else [])
    written.others |= images
    ordinary = figures_for(analysis, MAIN, *extras)
    written.drawings += [
        describe(name, analysis, view, progress) for name in figures or () if name not in ordinary
    ]
    written.notes += image_notes(analysis) * bool(set(write) - {"cleaned"})
    for name, extra in EXTRAS.items():
        if name in extras or (report and extra.always_reported):
            outputs = _of_group(name, analysis, view, progress, None if drawn else ())
            sections[extra.title] = outputs.report
            if name in extras:
                written.drawings += outputs.drawings
                written.tables += outputs.tables
                written.notes += outputs.notes
                if extra.json:
                    found = {"version": __version__, **outputs.findings, "notes": outputs.notes}
                    written.others[extra.json] = partial(write_whole, data=as_json(found))
                for part in outputs.report if extra.stated else ():
                    lines = [part] if isinstance(part, str) else []
                    if isinstance(part, Listing) and not extra.json:
                        lines = ["  " + "  ".join(filter(None, row)) for row in part.rows]
                    for line in lines:
                        stated(line)
    if tables:
        written.others["model.npz"] = partial(_write_model, analysis, progress)
        written.others["summary.json"] = partial(
            write_whole, data=as_json(summary_of(analysis, written.notes))
        )
    if report:
        from engine.analysis.recognition import recognition_section
        from engine.export.report.command import EDITS_FILE, reproducing
        from engine.export.report.reproduce import repeating
        from engine.export.report.sections import report_page

        settings, caveat = repeating(analysis, just_read, progress)
        flags = (f"--{name}" for name, extra in EXTRAS.items() if extra.title in sections)
        sections["Recognition"] = [*recognition_section(analysis, view, progress)]
        within = ["--within", view.within] if view.within in analysis.all_columns else []
        threshold = []
        if view.duplicate_threshold != View.duplicate_threshold:
            threshold = ["--duplicate-threshold", str(view.duplicate_threshold)]
        command = reproducing(settings, *flags, *within, *threshold, "--report", caveat=caveat)
        page = report_page(analysis, sections, command, progress, apart)
        written.others["report.html"] = partial(write_whole, data=page)
        if command.edits:  # which hold all that the user's own file did, and so may take its place
            written.others[EDITS_FILE], edits_file = partial(write_whole, data=command.edits), None
    for note in dict.fromkeys(written.notes):
        noted(note)
    inputs = [str(edits_file)] if edits_file else []
    return write_outputs(analysis, folder, written, options, progress, apart, inputs, warned)


def _image_writers(
    analysis: Analysis, kinds: Collection[str], folder: Path, progress: Progress, noted: Callable[[str], None]
) -> dict[str, Writer]:
    writers: dict[str, Writer] = dict(
        writer_for(analysis, kind, progress) for kind in kinds if kind != "cleaned"
    )
    if "cleaned" in kinds:
        if reason := copy.obstacle(analysis):
            raise InputError(reason)
        writers["cleaned"] = partial(copy.write_cleaned, analysis, progress, noted)
    source = Path(analysis.settings.source)
    if writers and source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
        raise InputError(
            f"{folder} is inside the source, where the written images would become samples. "
            "Choose another place."
        )
    return writers


def _of_group(
    group: str,
    analysis: Analysis,
    view: View,
    progress: Progress,
    figures: Collection[str] | None,
    tables: bool = True,
) -> Outputs:
    """An extra that does not suit the analysis refuses, with its reason. A main tool is passed over."""
    outputs = Outputs()
    for tool in tools(group):
        drawn = any(figures is None or name in figures for name in tool.figures)
        wanted = drawn or (tables and any(one.suits(analysis) for one in tool.tables.values()))
        if group != MAIN or (wanted and (tool.suits(analysis) or tool.asked_for(view))):
            result = None if tool.adorns and not drawn else tool.compute(analysis, view, progress)
            outputs.add(tool, analysis, view, result, figures)
    return outputs


def _write_model(analysis: Analysis, progress: Progress, path: Path) -> None:
    arrays = analysis.model.exported(analysis.k)
    if analysis.settings.scale and analysis.pictures.reference is not None:
        arrays["column_means"], arrays["column_deviations"] = analysis.pictures.reference
    if analysis.clustering and not analysis.clustering.tree.grouped:
        arrays["linkage"] = analysis.clustering.tree.linkage
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            write_array(archive, name, array, f"Writing {path.name}", progress)


def write_outputs(
    analysis: Analysis,
    folder: Path,
    outputs: Outputs,
    options: FigureOptions | None,
    progress: Progress = silent,
    apart: bool = False,
    inputs: Iterable[str] = (),
    noted: Callable[[str], None] = lambda _: None,
) -> list[Path]:
    """All or none, in place of an earlier run's. No file of the source, or of `inputs`, is touched."""
    folder, inputs = Path(folder), list(inputs)
    writers: dict[str, Writer] = {
        **{
            f"{table.name}.csv": partial(write_csv, table=table, progress=progress)
            for table in outputs.tables
        },
        **outputs.others,
    }
    pictures = [f"{drawing.name}.{options.format}" for drawing in outputs.drawings] if options else []
    paths = [folder / name for name in (*writers, *pictures)]
    spare_originals(analysis, paths, inputs)

    def earlier() -> EarlierFiles:
        found = find_earlier(folder, [path.name for path in paths], progress)
        # An earlier output may be an input of this run, alone or with its whole folder.
        candidates = found.outdated | {name.partition("/")[0] for name in found.outdated}
        in_use = {
            path.relative_to(folder).as_posix()
            for path in originals_among(analysis, (folder / name for name in candidates), inputs)
        }
        found.outdated = {
            name for name in found.outdated if in_use.isdisjoint((name, name.partition("/")[0]))
        }
        return found

    with whole_run(folder, earlier, progress, noted) as stage:
        for name, write in writers.items():
            write(stage / name)
        if options:
            with closing(render(outputs.drawings, options, progress, apart)) as files:
                for name, data in zip(pictures, files, strict=True):
                    write_whole(stage / name, data)
    return paths
