"""Groups of copies, and whether their members agree in class and split. `copies` finds them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import first_of, sample_tiles, sheet_drawing
from engine.analysis.quality.duplicates.search import STRICT, copies_among
from engine.analysis.tool import Columns, Tool
from engine.core.dataset import Array
from engine.core.outputs import Block, Heading, Listing, ReportPart
from engine.core.phrases import counted
from engine.core.progress import Progress, silent
from engine.figures import drawing as d
from engine.methods.neighbours.lists import approximation
from engine.pipeline.result import Analysis

ACROSS, MOST_GROUPS = 8, 16  # in the figure


@dataclass(frozen=True, eq=False)
class DuplicateGroup:
    samples: Array  # (n,) ascending, at least two
    exact: bool  # whether all have the very same pixels
    classes: int = 1  # how many different ones its members have; no class counts as one
    splits: int = 1

    @property
    def kind(self) -> str:
        return "exact" if self.exact else "near"

    @property
    def spans(self) -> str:
        """Such as "2 classes"; empty if the members agree, so that any of them can stand for the others."""
        counts = {"classes": self.classes, "splits": self.splits}
        return " and ".join(f"{count} {what}" for what, count in counts.items() if count > 1)


@dataclass(frozen=True, eq=False)
class Duplicates:
    groups: tuple[DuplicateGroup, ...]  # those that disagree first, then exact ones, then the larger
    reason: str = ""  # why the list cannot be made
    searched: str = ""  # a sentence on what was looked for
    caveat: str = ""  # sentences, if the search was approximate or strict

    @cached_property
    def members(self) -> tuple[Array, Array]:
        """All the groups' samples, and the index of each one's group."""
        sizes = np.array([len(group.samples) for group in self.groups], int)
        samples = np.concatenate([np.empty(0, int), *(group.samples for group in self.groups)])
        return samples, np.repeat(np.arange(len(sizes)), sizes)

    def spare(self) -> Array:
        """All but the first of each group whose members agree."""
        return np.concatenate([np.empty(0, int), *(one.samples[1:] for one in self.groups if not one.spans)])

    def besides(self, kept: Array) -> Array:
        """The other members of the groups that these samples are in."""
        samples, groups = self.members
        chosen = np.isin(samples, kept)
        others: Array = samples[np.isin(groups, groups[chosen]) & ~chosen]
        return others


def find_duplicates(analysis: Analysis, progress: Progress = silent) -> Duplicates:
    if not analysis.has_originals:
        return Duplicates(
            (),
            f"Duplicates are confirmed on the original {analysis.noun}s, which this saved analysis has not "
            "found. Locate them first.",
        )
    found, split = copies_among(analysis, np.arange(len(analysis), dtype=np.int32), progress), analysis.split
    copied = np.flatnonzero(np.bincount(found.first)[found.first] > 1)
    copied = copied[np.argsort(found.first[copied], kind="stable")]
    groups = [
        DuplicateGroup(
            members,
            bool(np.all(found.first_equal[members] == members[0])),
            len(set(analysis.classes.codes[members].tolist())),
            len(set(split.codes[members].tolist())) if split else 1,
        )
        for members in (
            np.split(copied, np.flatnonzero(np.diff(found.first[copied])) + 1) if len(copied) else []
        )
    ]
    rough = approximation(int(np.count_nonzero(np.bincount(found.first_equal)))) * analysis.has_pictures
    if found.strict:
        rough = f"{STRICT} {rough}".strip()
    searched = "Only rows that are equal in every analysed column were looked for."
    if analysis.has_pictures:
        searched = (
            "Exact, recompressed and resized copies were looked for, "
            "but not cropped, mirrored or brightened ones, which need the network's features."
        )
        if found.edited:
            searched = (
                "Exact, recompressed, resized, mirrored, cropped and brightened copies were looked for."
            )
        searched += " Frames of one recording count only if they are identical." * found.frames
    groups.sort(key=lambda group: (not group.spans, not group.exact, -len(group.samples)))
    return Duplicates(tuple(groups), searched=searched, caveat=rough)


TOOL = Tool(
    lambda analysis, view, progress: find_duplicates(analysis, progress),
    lambda analysis, view: (
        analysis.dataset,
        analysis.rows,
        analysis.classes,
        analysis.all_split,
        analysis.kind.needs_weights and analysis.samples,
    ),
    "Looking for copies…",
    lambda found: found.reason,
    caveat=lambda found: found.caveat,
)


def summary(analysis: Analysis, found: Duplicates, advice: str = "") -> str:
    """`advice` is on the groups that disagree."""
    if not found.groups:
        return f"No copies were found. {found.searched} {found.caveat}".strip()
    torn = sum(bool(group.spans) for group in found.groups)
    text = f"{analysis.counted(len(found.members[0]))} in {counted(len(found.groups), 'group')}."
    text += f" {counted(torn, 'group')} span{'s' * (torn == 1)} classes or splits." * bool(torn)
    text += f" {advice}" * bool(torn and advice)
    return f"{text} {found.caveat}".strip()


def duplicate_tiles(analysis: Analysis, view: View, found: Duplicates) -> d.Tiles:
    (samples, groups), split = found.members, analysis.split

    def caption(place: int) -> list[str]:
        group, sample = found.groups[groups[place]], samples[place]
        own = [analysis.classes.name_of(sample) or "no class"] * (group.classes > 1)
        own += [split.name_of(sample) or "no split"] if split and group.splits > 1 else []
        return [f"group {groups[place] + 1}", f"⚠ {', '.join(own)}" if own else group.kind]

    return sample_tiles(analysis, view, samples, caption, found)


@TOOL.figure("duplicates", "Duplicates")
def duplicates_figure(analysis: Analysis, view: View, found: Duplicates) -> d.Drawing:
    apart = list[d.Tile | None]()
    tiles = duplicate_tiles(analysis, view, found)
    shown = found.groups[: view.tiles or MOST_GROUPS]
    for index in range(len(shown)):
        apart += [*tiles.at(np.flatnonzero(found.members[1] == index)[:ACROSS]), None]
    cut = f"Up to {ACROSS} of each are shown" * any(len(group.samples) > ACROSS for group in shown)
    key = "Below each is its group, and whether the copies are exact or, after ⚠, how they disagree" * bool(
        shown
    )
    return sheet_drawing(
        analysis,
        d.Sheet(tuple(apart[:-1])),
        summary(analysis, found),
        first_of(len(shown), len(found.groups)),
        key,
        cut,
    )


@TOOL.table("duplicates", "group,file", "(,kind,spans)?")
def duplicates_table(analysis: Analysis, view: View, found: Duplicates) -> Columns:
    samples, groups = found.members
    own = [found.groups[group] for group in groups.tolist()]
    kinds, spans = [one.kind for one in own], [one.spans for one in own]
    return groups + 1, analysis.files(samples), Block(["kind"], kinds), Block(["spans"], spans)


@TOOL.reporting
def report(analysis: Analysis, view: View, found: Duplicates) -> list[ReportPart]:
    if found.reason or not found.groups:
        return [Heading("Duplicates"), found.reason or summary(analysis, found)]
    rows = [
        (one.kind, one.spans, ", ".join(analysis.files(one.samples[:10])), f"{len(one.samples):,}")
        for one in found.groups[:50]
    ]
    listing = Listing(("Copies", "Spans", "Files", "Count"), rows, 3, len(found.groups))
    return [Heading("Duplicates"), f"{summary(analysis, found)} {found.searched}", listing]
