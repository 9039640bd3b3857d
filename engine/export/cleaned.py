"""A copy of the analysed files, in folders by split and by edited class. The source is never changed."""

import shutil
from pathlib import Path

from engine.core.files import replacing
from engine.core.progress import Progress
from engine.export.trees import Names, written_tree
from engine.pipeline.result import Analysis
from engine.sources.images.whole_files import WholeFiles


def obstacle(analysis: Analysis) -> str:
    """Why there can be no cleaned copy; empty if there can."""
    if not analysis.has_originals:
        return "A cleaned copy needs the original files. Locate them first."
    if not isinstance(analysis.dataset.wholes, WholeFiles) or analysis.dataset.wholes.has_stacks:
        return (
            "A cleaned copy is made of a folder or ZIP with a file for each image, "
            f"and {analysis.dataset.name} is none. Write the prepared samples instead (--write prepared)."
        )
    return ""


def write_cleaned(analysis: Analysis, progress: Progress, folder: Path) -> None:
    """Samples without a class lie loose beside the classes' folders."""
    wholes, split, names = analysis.dataset.wholes, analysis.split, Names()
    assert isinstance(wholes, WholeFiles)
    with written_tree(folder) as place:
        for sample, (name, source) in enumerate(wholes.contents(analysis.rows)):
            progress("Copying the files", sample, len(analysis))
            folders = split.name_of(sample) if split else "", analysis.classes.name_of(sample)
            with replacing(place(names.free([*filter(None, folders), name.rpartition("/")[2]]))) as copy:
                shutil.copyfileobj(source, copy)
