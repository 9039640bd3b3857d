"""Read image files: a folder's, or the pages of one."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from engine.core.dataset import Dataset, Preview, Skipped
from engine.core.names import printable
from engine.core.progress import Progress
from engine.settings import Settings
from engine.sources.clutter import NOT_SOURCES, named_as_picture
from engine.sources.images import formats
from engine.sources.images.batches import STAGE, Gatherer
from engine.sources.images.conform import Target
from engine.sources.images.decode import stored_sizes
from engine.sources.images.decoders import decode_all
from engine.sources.images.formats.page import Size

PROBES = 12


def read_file(
    path: Path, head: bytes, settings: Settings, progress: Progress, preview: Preview | None
) -> Dataset | None:
    """A file that is only named as a picture is taken too, so that the user learns what is wrong with it."""
    other = head.startswith((b"\x93NUMPY", b"\0\0", *NOT_SOURCES))
    if not formats.is_image(head) and (other or not named_as_picture(path.name)):
        return None
    return read_images(printable(path.name), path.parent, [path.name], [], settings, progress, preview)


def read_images(
    name: str,
    root: Path,
    files: Sequence[str],
    skipped: Sequence[Skipped],
    settings: Settings,
    progress: Progress,
    preview: Preview | None,
) -> Dataset:
    """Any number of samples, none included, from `files` under `root`."""

    def read(commonest: Size) -> Gatherer:
        samples = Gatherer(name, root, Target.of(settings, commonest), progress, preview)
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
    samples = read(_guess_size(str(root), files, settings, progress))
    for commonest, _ in samples.sizes().most_common(1):
        if Target.of(settings, commonest) != samples.target:
            del samples
            samples = read(commonest)
    return samples.dataset(settings)


def _guess_size(root: str, files: Sequence[str], settings: Settings, progress: Progress) -> Size:
    def measure(names: Sequence[str]) -> Counter[Size]:
        sizes: Counter[Size] = Counter()
        for done, name in enumerate(names):
            if not done % 16:
                progress("Measuring images", done, len(names))
            sizes.update(stored_sizes(root, name))
        return sizes

    sizes = measure(files[:: max(1, len(files) // PROBES)])
    divided = not sizes or max(sizes.values()) < 0.75 * sizes.total()
    if divided and len(files) >= 2 * PROBES and settings.size in ("auto", "native"):
        sizes = measure(files)
    return sizes.most_common(1)[0][0] if sizes else (1, 1)
