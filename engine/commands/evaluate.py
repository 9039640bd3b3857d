"""`eigenlens evaluate`."""

import sys
from argparse import Namespace
from functools import partial
from typing import Any

from engine.analysis.recognition import evaluate
from engine.commands.start import check_folder, figure_options, tell
from engine.commands.terminal import Bar, say
from engine.export.bundle import write_outputs
from engine.export.files import write_whole
from engine.export.results import recognition
from engine.export.summary import as_json, notes_of, skipped_of
from engine.opening import open_source
from engine.sources.names import counted


def run(arguments: Namespace, overrides: dict[str, Any]) -> None:
    options = figure_options(arguments)
    check_folder(arguments.out, arguments.force)
    with Bar() as bar:
        opened = open_source(arguments.source, overrides, bar, images=arguments.images)
        analysis = opened.analysis
        bar.clear()
        tell([*opened.notes, *notes_of(analysis)], skipped_of(analysis))
        result = evaluate(analysis, arguments.train_per_class, bar)
        bar.clear()
        tell(result.split.notes, [])
        drawings = [recognition.accuracy_figure(result), recognition.confusion_figure(result)]
        drawings += [recognition.mistakes_figure(analysis, result)] if result.accuracy < 1 else []
        tables = [
            recognition.accuracy_table(result),
            recognition.confusion_table(result),
            recognition.predictions_table(analysis, result),
        ]
        others = {
            "evaluation.json": partial(
                write_whole, data=as_json(recognition.evaluation_summary(analysis, result))
            )
        }
        inputs = [str(arguments.edits)] if arguments.edits else []
        paths = write_outputs(
            analysis, arguments.out, drawings, tables, options, bar, others=others, inputs=inputs
        )
    say(f"{analysis.dataset.name}: {analysis.description}", sys.stdout)
    say(f"{result.split.description}\n{recognition.headline(result)}", sys.stdout)
    say(f"Wrote {counted(len(paths), 'file')} to {arguments.out}", sys.stdout)
