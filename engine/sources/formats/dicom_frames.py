"""Arrange the frames of a DICOM file along time, depth and channels, whatever order they are stored in."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.datadict import keyword_for_tag
from pydicom.valuerep import DT

from engine.core.dataset import Array
from engine.sources.formats.page import DecodeError

# Slice positions in millimetres are rounded to this many decimals before they are compared.
POSITION_DECIMALS = 3
PARALLEL_TOLERANCE = 0.01  # Slices count as parallel if their direction cosines differ by less than this.

# Each key is an attribute that gives a frame's position or time. Its value is the functional group that holds
# the attribute. A functional group is a nested set of tags in an enhanced (multi-frame) DICOM file.
_GROUP_BY_ATTRIBUTE = {
    "StackID": "FrameContentSequence",
    "InStackPositionNumber": "FrameContentSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "DimensionIndexValues": "FrameContentSequence",
    "FrameReferenceDateTime": "FrameContentSequence",
    "FrameAcquisitionDateTime": "FrameContentSequence",
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "TemporalPositionTimeOffset": "TemporalPositionSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "NominalPercentageOfCardiacPhase": "CardiacSynchronizationSequence",
    "NominalPercentageOfRespiratoryPhase": "RespiratorySynchronizationSequence",
    "EffectiveEchoTime": "MREchoSequence",
}
_TIME_ATTRIBUTES = (
    "TemporalPositionIndex",
    "TemporalPositionTimeOffset",
    "NominalCardiacTriggerDelayTime",
    "NominalPercentageOfCardiacPhase",
    "NominalPercentageOfRespiratoryPhase",
)
_CLOCK_ATTRIBUTES = ("FrameReferenceDateTime", "FrameAcquisitionDateTime")
_SECONDS_PER_UNIT = {"TemporalPositionTimeOffset": 1.0, "NominalCardiacTriggerDelayTime": 1e-3}


class FrameGrid(NamedTuple):
    """The frames of a DICOM file, arranged along time (T), depth (Z) and channels (C)."""

    letters: str  # One letter for each axis of `frame_indices`.
    frame_indices: Array  # The index of each frame in the file.
    seconds: Array | None = None  # The time of each step along T, or None if the file states no times.


def arrange_in_file_order(tags: pydicom.Dataset, count: int) -> FrameGrid:
    """Put the frames on one axis, in the order of the file."""
    numbers, steps = np.arange(count), _as_tuple(tags.get("FrameTimeVector"))
    if milliseconds := float(tags.get("FrameTime") or 0):
        return FrameGrid("T", numbers, numbers * (milliseconds / 1000))
    if len(steps) == count > 1:
        return FrameGrid("T", numbers, np.cumsum(np.array(steps, float)) / 1000)
    return FrameGrid("Z", numbers)


def arrange_frames(tags: pydicom.Dataset, count: int) -> FrameGrid:
    """Arrange the frames of an enhanced DICOM file by their attributes. Other files keep their order."""
    if count == 1 or len(tags.get("PerFrameFunctionalGroupsSequence") or ()) != count:
        return arrange_in_file_order(tags, count)
    attributes = _FrameAttributes(tags, count)
    slices = _group_into_slices(attributes)
    times = _find_time_keys(attributes, slices)
    if len(slices) == 1 and not times:
        return arrange_in_file_order(tags, count)
    # Frames that have the same slice and the same time become channels. MRI echoes are an example.
    channels = attributes.values("DimensionIndexValues") or attributes.values("EffectiveEchoTime")
    by_slice = []
    for frames in slices:
        ordered = sorted(frames, key=channels.__getitem__) if channels else frames
        by_slice.append(_group_by(ordered, times) if times else [ordered])
    if len({(len(steps), len(step)) for steps in by_slice for step in steps}) > 1:
        raise DecodeError(
            f"its {count:,} frames do not fill a grid of slices and times, so some may be missing; "
            "use --plain to take each frame as a sample"
        )
    numbers = np.array(by_slice).swapaxes(0, 1)
    seconds = _find_step_seconds(attributes, numbers) if times else None
    letters = "".join(letter for letter, size in zip("TZC", numbers.shape, strict=True) if size > 1)
    return FrameGrid(letters, numbers.squeeze(), seconds)


def find_functional_group(tags: pydicom.Dataset, number: int, keyword: str) -> pydicom.Dataset:
    """Return the functional group (a nested set of tags) with this keyword for one frame.

    If the frame has no such group, return the group that all frames share. If that is absent too, return an
    empty group.
    """
    own = tags.get("PerFrameFunctionalGroupsSequence") or ()
    holders = [own[number]] if number < len(own) else []
    for holder in (*holders, *(tags.get("SharedFunctionalGroupsSequence") or ())):
        if items := holder.get(keyword):
            group: pydicom.Dataset = items[0]
            return group
    return pydicom.Dataset()


def slice_depth(orientation: Sequence[float], position: Sequence[float]) -> float:
    """Return a slice's position in millimetres, measured perpendicular to the slice."""
    directions = np.array(orientation, float)
    normal = np.cross(directions[:3], directions[3:])
    return round(float(normal @ np.array(position, float)), POSITION_DECIMALS)


class _FrameAttributes:
    """The per-frame attributes of an enhanced DICOM file. Each is read when it is first needed."""

    def __init__(self, tags: pydicom.Dataset, count: int) -> None:
        self._tags, self.count = tags, count
        self._known: dict[str, list[tuple[Any, ...]]] = {}
        self._dimensions = [
            keyword_for_tag(item.get("DimensionIndexPointer") or 0)
            for item in tags.get("DimensionIndexSequence") or ()
        ]

    def values(self, keyword: str) -> list[tuple[Any, ...]]:
        """Return an attribute of every frame, or an empty list if some frame lacks it."""
        if keyword not in self._known:
            groups = (
                find_functional_group(self._tags, frame, _GROUP_BY_ATTRIBUTE[keyword])
                for frame in range(self.count)
            )
            values = [_as_tuple(group.get(keyword)) for group in groups]
            self._known[keyword] = values if all(values) else []
        return self._known[keyword]

    def indices(self, keyword: str) -> list[tuple[Any, ...]]:
        """Return every frame's index along the dimension named `keyword`.

        The list is empty if the file does not declare this attribute as a dimension.
        """
        if keyword not in self._dimensions:
            return []
        dimension = self._dimensions.index(keyword)
        return [indices[dimension : dimension + 1] for indices in self.values("DimensionIndexValues")]

    def values_or_indices(self, keyword: str) -> list[tuple[Any, ...]]:
        return self.values(keyword) or self.indices(keyword)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None or value == "":
        return ()
    return tuple(value) if isinstance(value, Sequence) and not isinstance(value, str) else (value,)


def _group_by(frames: Sequence[int], keys: Sequence[Any]) -> list[list[int]]:
    """Group the frames that have equal keys. The groups are sorted by key."""
    groups = defaultdict(list)
    for frame in frames:
        groups[keys[frame]].append(frame)
    return [groups[key] for key in sorted(groups)]


def _group_into_slices(attributes: _FrameAttributes) -> list[list[int]]:
    """Return the frames of each slice. Parallel slices are sorted by position."""
    frames = range(attributes.count)
    stacks = attributes.values_or_indices("StackID") or [()] * attributes.count
    positions = attributes.values("ImagePositionPatient")
    orientations = attributes.values("ImageOrientationPatient")
    depths = []
    if positions and orientations and np.ptp(orientations, axis=0).max() < PARALLEL_TOLERANCE:
        depths = [slice_depth(orientations[0], position) for position in positions]
    # We identify a slice by its number in the stack if we can. Its position is less reliable, because motion
    # correction moves a slice between time points.
    keys: Sequence[Any] = attributes.values_or_indices("InStackPositionNumber") or depths
    # These slices are not parallel, so we keep them in the order of the file.
    if not keys and positions and orientations:
        first_frames: dict[Any, int] = {}
        planes = zip(positions, orientations, strict=True)
        keys = [first_frames.setdefault(plane, frame) for frame, plane in enumerate(planes)]
    keys = keys or attributes.indices("ImagePositionPatient") or [position[::-1] for position in positions]
    if not keys:
        return [list(frames)]
    slices = _group_by(frames, list(zip(stacks, keys, strict=True)))
    if depths:
        slices.sort(key=lambda members: (stacks[members[0]], np.mean([depths[frame] for frame in members])))
    return slices


def _find_time_keys(attributes: _FrameAttributes, slices: list[list[int]]) -> Sequence[Any]:
    """Return one sort key for each frame, or an empty list if the file has no time axis.

    The keys put the frames of each slice in order of time.
    """
    candidates = [attributes.values_or_indices(keyword) for keyword in _TIME_ATTRIBUTES]
    candidates += [attributes.indices(keyword) for keyword in _CLOCK_ATTRIBUTES]

    def varies(keys: Sequence[Any]) -> bool:
        return bool(keys) and any(len({keys[frame] for frame in frames}) > 1 for frames in slices)

    # We use the clock times only if no declared dimension varies within a slice. Otherwise two frames may
    # have different clock times just because they are, for example, two MRI echoes of one time point.
    if not varies(attributes.values("DimensionIndexValues")):
        candidates += [attributes.values(keyword) for keyword in _CLOCK_ATTRIBUTES]
    return next(filter(varies, candidates), [])


def _find_step_seconds(attributes: _FrameAttributes, numbers: Array) -> Array | None:
    """Return the time in seconds of each step along T, or None if the times are unknown.

    `numbers` holds the frame indices, with shape (T, Z, C). Clock times are measured from the earliest frame.
    """
    for keyword in (*_SECONDS_PER_UNIT, *_CLOCK_ATTRIBUTES):
        if not (values := attributes.values(keyword)):
            continue
        with suppress(ValueError, TypeError):  # If a time is malformed, only the time column is lost.
            if keyword in _CLOCK_ATTRIBUTES:
                moments: list[datetime] = [DT(str(value[0])) for value in values]
                start = min(moments)
                seconds = np.array([(moment - start).total_seconds() for moment in moments])
            else:
                seconds = np.array(values, float)[:, 0] * _SECONDS_PER_UNIT[keyword]
            steps: Array = seconds[numbers].min(axis=(1, 2))
            if np.ptp(steps) > 0:
                return steps
    return None
