"""The ranked list of duplicates. `search` finds the pairs, and `similarity` defines their score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.analysis.options import View
from engine.analysis.plotting.thumbnails import sample_tiles, sheet_drawing, truncation_note
from engine.analysis.quality.duplicates.matches import Matches
from engine.analysis.quality.duplicates.search import find_matches
from engine.analysis.tool import TableColumns, Tool
from engine.core.dataset import Array
from engine.core.outputs import ColumnBlock, Heading, ReportPart, ReportTable
from engine.core.phrases import format_count
from engine.core.progress import Progress, silent
from engine.figures import drawing as d
from engine.methods.neighbours.lists import describe_approximation
from engine.pipeline.result import Analysis

MAX_FIGURE_GROUPS = 16
MAX_FIGURE_TILES_PER_GROUP = 8
MAX_REPORT_GROUPS = 50
MAX_REPORT_FILES_PER_GROUP = 10


@dataclass(frozen=True, eq=False)
class DuplicateGroup:
    samples: Array  # The indices of the two or more members, in ascending order.
    score: float  # The highest threshold at which all members are still in one group.
    # The number of different classes among the members. Unlabelled members count as one more class.
    classes: int = 1
    splits: int = 1

    @property
    def exact(self) -> bool:
        return self.score == 1

    @property
    def score_text(self) -> str:
        """Format the score, rounded down.

        If the user enters the shown number as the threshold, the group then stays in the list.
        """
        return f"{np.floor(self.score * 1000 + 1e-9) / 1000:.3f}"

    @property
    def kind(self) -> str:
        return "exact" if self.exact else "near"

    @property
    def spans(self) -> str:
        """Return a text such as "2 classes" if the members differ in class or split.

        The text is empty if they agree. Any member can then replace the others.
        """
        counts = {"classes": self.classes, "splits": self.splits}
        return " and ".join(f"{count} {what}" for what, count in counts.items() if count > 1)


@dataclass(frozen=True, eq=False)
class Duplicates:
    groups: tuple[DuplicateGroup, ...]  # The groups, with the highest score first.
    threshold: float
    reason: str = ""  # A sentence that says why the list cannot be made. It is empty if there is a list.
    searched: str = ""  # A sentence that says which kinds of copy were searched for.
    caveat: str = ""  # A warning that the search was approximate, or "" if it was exact.

    @cached_property
    def members(self) -> tuple[Array, Array]:
        """Return the samples of all groups, and the index of each sample's group."""
        sizes = np.array([len(group.samples) for group in self.groups], int)
        samples = np.concatenate([np.empty(0, int), *(group.samples for group in self.groups)])
        return samples, np.repeat(np.arange(len(sizes)), sizes)

    def spare(self) -> Array:
        """Return the members of each group, except for its first member.

        A group is skipped if its members differ in class or split.
        """
        return np.concatenate([np.empty(0, int), *(one.samples[1:] for one in self.groups if not one.spans)])

    def besides(self, kept: Array) -> Array:
        """Return the other members of the groups that these samples are in."""
        samples, groups = self.members
        chosen = np.isin(samples, kept)
        others: Array = samples[np.isin(groups, groups[chosen]) & ~chosen]
        return others


def find_duplicates(
    analysis: Analysis, progress: Progress = silent, threshold: float = View.duplicate_threshold
) -> Duplicates:
    """List the groups of samples whose similarity reaches the threshold. The search itself is cached."""
    if not analysis.has_originals:
        reason = (
            f"Duplicates are confirmed on the original {analysis.noun}s, which this saved analysis has not "
            "found. Locate them first."
        )
        return Duplicates((), threshold, reason)
    matches = find_matches(analysis, np.arange(len(analysis), dtype=np.int32), progress)
    distinct_count = len(analysis) - int(np.count_nonzero(matches.scores == 1))
    caveat = describe_approximation(distinct_count) if analysis.has_images else ""
    groups = _rank_groups(analysis, matches, threshold)
    return Duplicates(groups, threshold, searched=_describe_search(analysis, matches), caveat=caveat)


def _rank_groups(analysis: Analysis, matches: Matches, threshold: float) -> tuple[DuplicateGroup, ...]:
    split = analysis.split
    groups = [
        DuplicateGroup(
            members,
            score,
            len(set(analysis.classes.codes[members].tolist())),
            len(set(split.codes[members].tolist())) if split else 1,
        )
        for members, score in matches.groups(threshold)
    ]
    return tuple(sorted(groups, key=lambda group: (-group.score, not group.spans, -len(group.samples))))


def _describe_search(analysis: Analysis, matches: Matches) -> str:
    if not analysis.has_images:
        return "Only rows that are equal in every analysed column were looked for."
    if matches.includes_edited:
        text = "Exact, recompressed, resized, mirrored, cropped and brightened copies were looked for."
    else:
        text = (
            "Exact, recompressed and resized copies were looked for, "
            "but not cropped, mirrored or brightened ones, which need the network's features."
        )
    if matches.skipped_frames:
        text += " Similar frames of one recording are not listed."
    return text


TOOL = Tool(
    lambda analysis, view, progress: find_duplicates(analysis, progress, view.duplicate_threshold),
    lambda analysis, view: (
        analysis.dataset,
        analysis.rows,
        analysis.classes,
        analysis.all_split,
        analysis.feature_kind.needs_weights and analysis.inputs,
        view.duplicate_threshold,
    ),
    "Looking for copies…",
    lambda found: found.reason,
    name="duplicates",
    caveat=lambda found: found.caveat,
)


def summary(analysis: Analysis, found: Duplicates, advice: str = "") -> str:
    """Describe the list. The `advice` is added if the members of any group differ in class or split."""
    limit = f" at a similarity of {found.threshold:g} or more" if analysis.has_images else ""
    if not found.groups:
        return f"No copies were found{limit}. {found.searched} {found.caveat}".strip()
    sample_count = analysis.format_count(len(found.members[0]))
    sentences = [f"{sample_count} in {format_count(len(found.groups), 'group')}{limit}."]
    if spanning := sum(bool(group.spans) for group in found.groups):
        verb = "spans" if spanning == 1 else "span"
        sentences += [f"{format_count(spanning, 'group')} {verb} classes or splits.", advice]
    return " ".join(filter(None, [*sentences, found.caveat]))


def duplicate_tiles(analysis: Analysis, view: View, found: Duplicates) -> d.Tiles:
    (samples, groups), split = found.members, analysis.split

    def caption(index: int) -> list[str]:
        group, sample = found.groups[groups[index]], samples[index]
        conflicts = []
        if group.classes > 1:
            conflicts.append(analysis.classes.text_at(sample) or "no class")
        if split and group.splits > 1:
            conflicts.append(split.text_at(sample) or "no split")
        detail = "exact" if group.exact else group.score_text
        if conflicts:
            detail = f"⚠ {', '.join(conflicts)}"
        return [f"group {groups[index] + 1}", detail]

    return sample_tiles(analysis, view, samples, caption, found)


@TOOL.figure("duplicates", "Duplicates")
def duplicates_figure(analysis: Analysis, view: View, found: Duplicates) -> d.Drawing:
    tiles = duplicate_tiles(analysis, view, found)
    shown = found.groups[: view.tiles or MAX_FIGURE_GROUPS]
    cells = list[d.Tile | None]()  # A `None` entry separates one group from the next.
    for index in range(len(shown)):
        cells += [*tiles.at(np.flatnonzero(found.members[1] == index)[:MAX_FIGURE_TILES_PER_GROUP]), None]
    notes = [truncation_note(len(shown), len(found.groups))]
    if shown:
        notes.append("Each image shows its group and similarity. After ⚠, it shows its class or split")
    if any(len(group.samples) > MAX_FIGURE_TILES_PER_GROUP for group in shown):
        notes.append(f"Up to {MAX_FIGURE_TILES_PER_GROUP} of each are shown")
    return sheet_drawing(analysis, d.ContactSheet(tuple(cells[:-1])), summary(analysis, found), *notes)


@TOOL.table("duplicates", "group,file", "(,kind,spans(,score)?)?")
def duplicates_table(analysis: Analysis, view: View, found: Duplicates) -> TableColumns:
    samples, numbers = found.members
    groups = [found.groups[number] for number in numbers.tolist()]
    return (
        numbers + 1,
        analysis.files(samples),
        ColumnBlock(["kind"], [group.kind for group in groups]),
        ColumnBlock(["spans"], [group.spans for group in groups]),
        ColumnBlock(["score"], [group.score_text for group in groups]),
    )


@TOOL.report_section
def report(analysis: Analysis, view: View, found: Duplicates) -> list[ReportPart]:
    if found.reason or not found.groups:
        return [Heading("Duplicates"), found.reason or summary(analysis, found)]
    rows = [
        (
            group.kind,
            group.spans,
            ", ".join(analysis.files(group.samples[:MAX_REPORT_FILES_PER_GROUP])),
            f"{len(group.samples):,}",
            group.score_text,
        )
        for group in found.groups[:MAX_REPORT_GROUPS]
    ]
    listing = ReportTable(("Copies", "Spans", "Files", "Count", "Similarity"), rows, 3, len(found.groups))
    return [Heading("Duplicates"), f"{summary(analysis, found)} {found.searched}", listing]
