"""Read image files: a folder's, a ZIP's, or the pages of one."""

import threading
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.core.dataset import LEFT_OUT, Array, Dataset, Preview, Skipped
from engine.core.names import matching, printable
from engine.core.phrases import counted
from engine.core.progress import Progress
from engine.errors import InputError
from engine.settings import Settings
from engine.sources import formats
from engine.sources.formats.page import Size, stream
from engine.sources.formats.siblings import head_of
from engine.sources.ignore import NOT_SOURCES, is_document, named_as_picture, named_as_video, sheets_among
from engine.sources.images.batches import STAGE, Gatherer
from engine.sources.images.decode import decode, stored_forms
from engine.sources.images.originals import WholeFiles
from engine.sources.images.parallel_decoding import decode_all
from engine.sources.images.resize import Target
from engine.sources.images.sidecars import MASK_OF, companions
from engine.sources.stacks import description
from engine.sources.zip_files import ZIP, members, reading_members

PROBES = 12


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """A file that is only named as a picture is taken too, so that the user learns what is wrong with it."""
    other = head.startswith((b"\0\0", ZIP, *NOT_SOURCES))
    if head.startswith(b"\x93NUMPY"):  # alone it is a whole set
        return None
    if not formats.decoder_for(head) and (other or not named_as_picture(path.name)):
        return None
    return read_images(
        printable(path.name), path.parent, [path.name], [], settings, progress, preview, alone=True
    )


def read_zip(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    if not head.startswith(ZIP):
        return None
    try:
        with reading_members():
            return read_listed(path, members(path), [], settings, progress, preview)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
        raise InputError(
            f"{printable(path.name)} is a damaged ZIP file, or is cut short. Copy it again."
        ) from error


def read_listed(
    root: Path,
    files: list[str],
    skipped: list[Skipped],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """The samples among the files of a folder or a ZIP."""
    sheets, left_out = sheets_among(files), _left_out(str(root), files, settings, progress)
    chosen = _in_series_order(str(root), [file for file in files if file not in left_out], progress)
    skipped = [*skipped, *(Skipped(printable(file), LEFT_OUT + why) for file, why in left_out.items())]
    masks = defaultdict(list)
    for file, why in left_out.items():
        if why.startswith(MASK_OF):
            masks[why.removeprefix(MASK_OF)].append(file)
    dataset = read_images(printable(root.name), root, chosen, skipped, settings, progress, preview, masks)
    kinds = Counter(why.partition(" of ")[0] for why in left_out.values())
    notes = (f"Left out as {kind}: {counted(count, 'file')}." for kind, count in kinds.items())
    return replace(dataset, sheets=sheets, notes=(*notes, *dataset.notes))


def _left_out(root: str, files: list[str], settings: Settings, progress: Progress) -> dict[str, str]:
    """The files that are not to be samples, each with the reason."""

    def look(name: str) -> Array | None:
        with suppress(InputError):
            forms = stored_forms(root, name, Settings())
            for (size, bands), _ in forms.most_common(1):
                target = Target.of(Settings(size="native", color="gray"), size, bands)
                return next(decode(root, [name], target, threading.Event())).pixels
        return None

    found = {
        file: "ignored by choice" for file in matching(files, settings.ignore) if not is_document(file, b"")
    }
    if not settings.keep_all:
        rest = [file for file in files if file not in found] if found else files
        found |= companions(rest, look, progress)
        # One clip's frames would outnumber the photographs, and an array beside them is about them.
        if sum(map(named_as_picture, rest)) > 1:
            found |= {file: "a video among pictures" for file in rest if named_as_video(file)}
            found |= {file: "an array among pictures" for file in rest if file.endswith(".npy")}
    kept = set(matching(list(found), settings.keep))
    return {file: found[file] for file in files if file in found and file not in kept} if found else {}


def _in_series_order(root: str, files: list[str], progress: Progress) -> list[str]:
    """The names of DICOM files say nothing of their order."""

    def key(name: str) -> tuple[Any, ...] | None:
        with suppress(Exception):  # reported when the file is decoded
            path, head = head_of(root, name)
            if head[128:132] == b"DICM":
                from engine.sources.formats.dicom import series_order

                with stream(path, head) as file:
                    return series_order(file)
        return None

    if not any(key(name) for name in files[:: max(1, len(files) // PROBES)] if not named_as_picture(name)):
        return files
    keys, folders = {}, dict[str, int]()
    for done, name in enumerate(files):
        progress("Putting the slices in order", done, len(files))
        keys[name] = folders.setdefault(name.rpartition("/")[0], len(folders)), key(name) or ()
    return sorted(files, key=keys.__getitem__)


def read_images(
    name: str,
    root: Path,
    files: Sequence[str],
    skipped: Sequence[Skipped],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
    masks: Mapping[str, Sequence[str]] | None = None,
    alone: bool = False,
) -> Dataset:
    """Any number of samples, none included, from `files` under `root`. `masks` are those of each file.

    `alone` says that the source is one file, and not the folder `root`.
    """
    moment = time.time()

    def read(commonest: Size, counts: bool = False) -> Gatherer:
        target = replace(Target.of(settings, commonest, bands), counts=counts, alone=alone)
        samples = Gatherer(name, root, target, progress, preview)
        samples.skipped += skipped
        left, pages_left = len(files), 0
        with closing(decode_all(str(root), files, samples.target, commonest[0] * commonest[1])) as batches:
            for batch in batches:
                left -= batch.finished
                if batch.files or batch.finished:
                    pages_left = batch.pages_left
                samples.add(batch, left + pages_left)
                progress(STAGE, len(samples.files), len(samples.files) + left + pages_left)
        return samples

    # Opening every file twice would double the time for small images. So the commonest size is guessed,
    # and the files are read again in the rare case that the guess was wrong.
    size, bands = _guess_form(str(root), files, settings, progress, alone)
    samples = read(size)
    for commonest, _ in samples.sizes().most_common(1):
        counts = samples.measured and len({kind.depth for kind, _ in samples.kinds}) > 1
        if counts or Target.of(settings, commonest, bands).size != samples.target.size:
            del samples
            samples = read(commonest, counts)
    dataset = samples.dataset(settings)
    dataset = replace(
        dataset, wholes=WholeFiles(str(root), dataset.files, files, masks or {}, samples.target, moment)
    )
    if dataset.axes and (dataset.found.bands or dataset.axes.array or settings.slice):
        told = description(dataset.axes, dataset.found.bands, first=len(files) > 1)
        return replace(dataset, notes=(told, *dataset.notes))
    return dataset


def _guess_form(
    root: str, files: Sequence[str], settings: Settings, progress: Progress, alone: bool
) -> tuple[Size, int]:
    """The commonest size, and the commonest number of bands."""
    refusals: list[InputError] = []

    def measure(names: Sequence[str]) -> Counter[tuple[Size, int]]:
        forms: Counter[tuple[Size, int]] = Counter()
        for done, name in enumerate(names):
            if not done % 16:
                progress("Measuring images", done, len(names))
            try:
                forms.update(stored_forms(root, name, settings, alone))
            except InputError as error:
                refusals.append(error)
        return forms

    forms = measure(files[:: max(1, len(files) // PROBES)])
    divided = not forms or max(forms.values()) < 0.75 * forms.total()
    mixed = len({bands for _, bands in forms}) > 1
    if divided and len(files) >= 2 * PROBES and (settings.size in ("auto", "native") or mixed or not forms):
        forms = measure(files)
    if refusals and not forms:
        raise refusals[0]
    counts = Counter(bands for _, bands in forms.elements())
    usual = max(counts, key=counts.__getitem__, default=0)
    return next((form for form, _ in forms.most_common() if form[1] == usual), ((1, 1), 0))
