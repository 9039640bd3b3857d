"""Collects the outputs of an analysis and writes them into a folder."""

import zipfile
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from engine.analysis.options import View
from engine.analysis.tool import Tool, available_figures, load_tools, make_figure
from engine.core.archives import write_array
from engine.core.catalog import ANALYZE_COMMAND, OPTIONAL_OUTPUTS
from engine.core.files import open_atomically, write_atomically
from engine.core.outputs import ReportPart, ReportTable, Table
from engine.core.progress import Progress, silent
from engine.errors import InputError
from engine.export.cleaned import copy
from engine.export.images import image_notes, make_image_writer
from engine.export.output_folder import stage_outputs
from engine.export.previous_run import EarlierFiles, find_earlier_files
from engine.export.protect_source import find_source_files, refuse_to_overwrite_source
from engine.export.spreadsheet import write_csv
from engine.export.summary import as_json, build_summary
from engine.figures.drawing import Drawing
from engine.figures.options import FigureOptions
from engine.figures.rendering import render
from engine.pipeline import with_tree_if_needed
from engine.pipeline.result import Analysis
from engine.version import __version__

R = TypeVar("R")
Writer = Callable[[Path], None]


@dataclass
class Outputs:
    """The figures, tables and other files of one export, before they are written."""

    drawings: list[Drawing] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    # The files that are neither figures nor tables. Each file name maps to the function that writes it.
    others: dict[str, Writer] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # Notes that say why a result is missing or approximate.
    report: list[ReportPart | Drawing] = field(default_factory=list)
    findings: dict[str, Any] = field(default_factory=dict)

    def add(
        self, tool: Tool[R], analysis: Analysis, view: View, result: R, figures: Collection[str] | None = None
    ) -> Self:
        """Add the tool's tables and the figures named in `figures` (None means all). Skip empty figures."""
        reason = tool.empty_reason(result)
        outputs = (output for name, output in tool.figures.items() if figures is None or name in figures)
        candidates = (
            output.make(analysis, view, result)
            for output in outputs
            if output.applies_to(analysis) and not reason
        )
        drawings = [drawing for drawing in candidates if drawing.plots or drawing.tiles]
        self.drawings += drawings
        self.tables += [
            output.make(analysis, view, result)
            for output in tool.tables.values()
            if output.applies_to(analysis)
        ]
        self.findings |= tool.make_json(analysis, view, result) if tool.make_json else {}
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
    """Write the analysis's outputs into the folder, and return their paths.

    If `options` is None, no figure files are written. If `figures` is None, every available figure is
    included. `extras` holds keys of OPTIONAL_OUTPUTS. The argument `write` names the kinds of image to write,
    such as "rebuilt". Any thread may call this function, but a program with several threads must pass
    `apart=True` (see `render`).

    A report contains a command that repeats the analysis. The source's files may have changed, so the source
    is read again to build this command. `just_read=True` skips that step. `edits_file` is the user's own file
    of edits. It is protected from being overwritten.

    Three arguments are callbacks that receive text. `noted` receives the notes. `stated` receives the results
    that the command line prints. `warned` receives warnings about files that were kept or were not copied.
    If `warned` is not given, those notes go to `noted`.
    """
    warned = warned or noted
    images = _image_writers(analysis, write, Path(folder), progress, warned)
    analysis = with_tree_if_needed(analysis, progress)
    needs_figures = bool(options or report)
    view = view.with_figure_options(options)
    main = _collect_outputs(
        ANALYZE_COMMAND, analysis, view, progress, figures if needs_figures else (), tables
    )
    sections, written = {"Figures": main.report}, Outputs(main.drawings, main.tables if tables else [])
    written.others |= images
    ordinary = available_figures(analysis, ANALYZE_COMMAND, *extras)
    written.drawings += [
        make_figure(name, analysis, view, progress) for name in figures or () if name not in ordinary
    ]
    if set(write) - {"cleaned"}:
        written.notes += image_notes(analysis)
    for name, extra in OPTIONAL_OUTPUTS.items():
        if name in extras or (report and extra.always_reported):
            outputs = _collect_outputs(name, analysis, view, progress, None if needs_figures else ())
            sections[extra.title] = outputs.report
            if name in extras:
                written.drawings += outputs.drawings
                written.tables += outputs.tables
                written.notes += outputs.notes
                if extra.json_file:
                    found = {"version": __version__, **outputs.findings, "notes": outputs.notes}
                    written.others[extra.json_file] = partial(write_atomically, data=as_json(found))
                for part in outputs.report if extra.is_printed else ():
                    lines = [part] if isinstance(part, str) else []
                    if isinstance(part, ReportTable) and not extra.json_file:
                        lines = ["  " + "  ".join(filter(None, row)) for row in part.rows]
                    for line in lines:
                        stated(line)
    if tables:
        written.others["model.npz"] = partial(_write_model, analysis, progress)
        written.others["summary.json"] = partial(
            write_atomically, data=as_json(build_summary(analysis, written.notes))
        )
    if report:
        from engine.analysis.recognition import recognition_section
        from engine.export.report.command import EDITS_FILE, build_command
        from engine.export.report.reproduce import find_reproducing_settings
        from engine.export.report.sections import report_page

        settings, caveat = find_reproducing_settings(analysis, just_read, progress)
        flags = (f"--{name}" for name, extra in OPTIONAL_OUTPUTS.items() if extra.title in sections)
        sections["Recognition"] = [*recognition_section(analysis, view, progress)]
        within = ["--within", view.within] if view.within in analysis.all_columns else []
        threshold = []
        if view.duplicate_threshold != View.duplicate_threshold:
            threshold = ["--duplicate-threshold", str(view.duplicate_threshold)]
        command = build_command(settings, *flags, *within, *threshold, "--report", caveat=caveat)
        page = report_page(analysis, sections, command, progress, apart)
        written.others["report.html"] = partial(write_atomically, data=page)
        # The new edits file contains all the edits from the user's file, so it may replace that file.
        if command.edits:
            written.others[EDITS_FILE], edits_file = partial(write_atomically, data=command.edits), None
    for note in dict.fromkeys(written.notes):
        noted(note)
    inputs = [str(edits_file)] if edits_file else []
    return write_outputs(analysis, folder, written, options, progress, apart, inputs, warned)


def _image_writers(
    analysis: Analysis, kinds: Collection[str], folder: Path, progress: Progress, noted: Callable[[str], None]
) -> dict[str, Writer]:
    writers: dict[str, Writer] = dict(
        make_image_writer(analysis, kind, progress) for kind in kinds if kind != "cleaned"
    )
    if "cleaned" in kinds:
        if reason := copy.cleaned_copy_obstacle(analysis):
            raise InputError(reason)
        writers["cleaned"] = partial(copy.write_cleaned, analysis, progress, noted)
    source = Path(analysis.settings.source)
    if writers and source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
        raise InputError(
            f"{folder} is inside the source, where the written images would become samples. "
            "Choose another place."
        )
    return writers


def _collect_outputs(
    group: str,
    analysis: Analysis,
    view: View,
    progress: Progress,
    figures: Collection[str] | None,
    tables: bool = True,
) -> Outputs:
    """Run the tools of a group, and collect their outputs.

    In the group ANALYZE_COMMAND, a tool is skipped if it does not apply to the analysis. The other groups are
    optional outputs. Their tools always run, so that a tool that does not apply can raise an error that says
    why.
    """
    outputs = Outputs()
    for tool in load_tools(group):
        needs_figures = any(figures is None or name in figures for name in tool.figures)
        wanted = needs_figures or (
            tables and any(output.applies_to(analysis) for output in tool.tables.values())
        )
        if group != ANALYZE_COMMAND or (wanted and (tool.applies_to(analysis) or tool.is_requested(view))):
            result = (
                None if tool.optional_result and not needs_figures else tool.compute(analysis, view, progress)
            )
            outputs.add(tool, analysis, view, result, figures)
    return outputs


def _write_model(analysis: Analysis, progress: Progress, path: Path) -> None:
    arrays = analysis.model.export_arrays(analysis.k)
    if analysis.settings.scale and analysis.images.column_scaling is not None:
        arrays["column_means"], arrays["column_deviations"] = analysis.images.column_scaling
    if analysis.clustering and not analysis.clustering.tree.is_grouped:
        arrays["linkage"] = analysis.clustering.tree.linkage
    with open_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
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
    """Replace an earlier run's outputs with the new ones, and return their paths.

    Either all the files are written, or none is. The source's files and the files in `inputs` are never
    changed.
    """
    folder, inputs = Path(folder), list(inputs)
    writers: dict[str, Writer] = {
        **{
            f"{table.name}.csv": partial(write_csv, table=table, progress=progress)
            for table in outputs.tables
        },
        **outputs.others,
    }
    figure_names = [f"{drawing.name}.{options.format}" for drawing in outputs.drawings] if options else []
    paths = [folder / name for name in (*writers, *figure_names)]
    refuse_to_overwrite_source(analysis, paths, inputs)

    def find_replaceable_files() -> EarlierFiles:
        found = find_earlier_files(folder, [path.name for path in paths], progress)
        # Do not remove an earlier output file or folder that this run uses as an input.
        candidates = found.outdated | {name.partition("/")[0] for name in found.outdated}
        in_use = {
            path.relative_to(folder).as_posix()
            for path in find_source_files(analysis, (folder / name for name in candidates), inputs)
        }
        found.outdated = {
            name for name in found.outdated if in_use.isdisjoint((name, name.partition("/")[0]))
        }
        return found

    with stage_outputs(folder, find_replaceable_files, progress, noted) as stage:
        for name, write in writers.items():
            write(stage / name)
        if options:
            with closing(render(outputs.drawings, options, progress, apart)) as files:
                for name, data in zip(figure_names, files, strict=True):
                    write_atomically(stage / name, data)
    return paths
