"""A paragraph for the methods section of a paper."""

import numpy as np

from engine.core.dataset import LEFT_OUT_PREFIX, full_scale
from engine.core.names import without_index
from engine.core.phrases import format_count, format_percent
from engine.features.kinds import describe_features
from engine.features.objects.specimens import BY_CONTRAST, FROM_MASK, UNKNOWN_METHOD
from engine.methods.clustering.dip_test import MIN_DIP_SAMPLES
from engine.methods.clustering.tree import adjusted_rand_index
from engine.methods.distances import DISTANCE_NAMES
from engine.pipeline.result import Analysis
from engine.pipeline.variants import name_components
from engine.sources.images.batches import describe_fit
from engine.sources.images.sidecars import MASK_REASON_PREFIX
from engine.version import __version__


def methods_paragraph(analysis: Analysis) -> str:
    sentences = [
        *_describe_samples(analysis),
        *_describe_images(analysis),
        *_describe_model(analysis),
        *_describe_tree(analysis),
    ]
    return " ".join([*sentences, f"The analysis was made with EigenLens {__version__}."])


def _describe_samples(analysis: Analysis) -> list[str]:
    settings, noun, classes = analysis.settings, analysis.noun, len(analysis.classes.counts())
    what = analysis.format_count(len(analysis))
    if not analysis.has_images:
        what += f" of {analysis.inputs.size:,} variable{'s' if analysis.inputs.size > 1 else ''}"
    if classes > 1 and (unlabelled := int(analysis.classes.sizes[-1])):
        what += f", {len(analysis) - unlabelled:,} of them"
    sentences = [f"We analysed {what}{f' in {classes:,} classes' if classes > 1 else ''}."]
    choices = []
    if settings.classes:
        plural = "es" if len(settings.classes) > 1 else ""
        choices.append(f"keeping the class{plural} {', '.join(settings.classes)}")
    if settings.where:
        choices.append(f"keeping those with {', '.join(settings.where)}")
    if settings.limit:
        per_class = " of each class" if analysis.has_classes else ""
        choices.append(f"taking at most the first {settings.limit}{per_class}")
    if settings.only:
        choices.append(f"selecting {len(settings.only):,} by name")
    if settings.exclude:
        choices.append(f"excluding {len(settings.exclude):,}")
    if choices and len(analysis) < len(analysis.dataset.files):
        whole = analysis.format_count(len(analysis.dataset.files))
        sentences.append(f"They were drawn from {whole} by {', then '.join(choices)}.")
    if edits := len(dict(settings.class_edits).keys() & analysis.files()):
        sentences.append(f"The class of {edits:,} {noun}{'s' if edits > 1 else ''} was set individually.")
    unusable = [name for name, reason in analysis.dataset.skipped if not reason.startswith(LEFT_OUT_PREFIX)]
    members = sum(without_index(name) != name for name in unusable)
    if files := len(unusable) - members:
        sentences.append(f"{format_count(files, 'file')} could not be used.")
    if members:
        sentences.append(f"{analysis.format_count(members)} of the source could not be used.")
    if settings.every > 1:
        sentences.append(f"One in every {settings.every:,} of the source's {noun}s was read.")
    return sentences + [note for note in analysis.dataset.notes if note.startswith(("Left out", "Filled in"))]


def _describe_resizing(analysis: Analysis) -> str:
    height, width = analysis.dataset.shape[:2]
    sizes = set(analysis.dataset.stats.dimensions) - {(width, height)}
    ways = {describe_fit(size, (width, height), analysis.settings.fit) for size in sizes}
    if not (other := "".join(ways - {"scaled"})):
        return "scaled to it"
    return f"scaled to it or, if of another shape, {other}" if "scaled" in ways else f"{other} to fit"


def _describe_division(analysis: Analysis) -> str:
    """Say which number the source's values were divided by.

    This is not always the maximum of their dtype. For example, 12-bit images have a smaller divisor.
    """
    dtype, unit = analysis.dataset.pixels.dtype, analysis.dataset.unit
    if unit not in (1, full_scale(dtype)):
        return f", with pixel values divided by {unit:,.0f}"
    return ", with pixel values divided by their type's maximum" if dtype.kind in "iu" else ""


def _describe_images(analysis: Analysis) -> list[str]:
    if not analysis.has_images:
        return []
    settings, samples, resized = analysis.settings, analysis.images, analysis.dataset.stats.resized_count
    height, width = samples.shape[:2]
    kind = "colour (RGB)" if samples.channels == 3 else "grey"
    kind = f"{samples.channels:,} channels" if analysis.dataset.bands else kind
    sentences = [
        f"The images were analysed in {kind} at {width} × {height} pixels{_describe_division(analysis)}."
    ]
    if resized:
        # The count refers to the whole source, so it is left out when only a subset was analysed.
        which = (
            f"Those of another size ({resized:,})"
            if len(analysis) == len(analysis.dataset.files)
            else "Any of another size"
        )
        sentences.append(f"{which} were {_describe_resizing(analysis)}.")
    if settings.object:
        sentences = [f"The images were read in {kind}.", *_describe_objects(analysis)]
    features = describe_features(settings.features)
    if not features.uses_working_size:
        sentences = _describe_objects(analysis) if settings.object else []
    if samples.alignment and samples.alignment.method == "edges":
        sentences.append(
            "Each was shifted into register with the set's mean, to a fraction of a pixel, "
            "by cross-correlating the edges of its logarithm."
        )
    elif settings.align:
        sentences.append(
            "Each was shifted by whole pixels into register with the set's mean, by cross-correlation."
        )
    if region := settings.region:
        sentences.append(
            f"Only {'an ellipse' if region.shape == 'ellipse' else 'a rectangle'} of {region.width} × "
            f"{region.height} pixels was used, {region.x} from the left and {region.y} from the top."
        )
    if (
        features.uses_working_size
        and samples.mask is not None
        and analysis.origin(np.arange(len(analysis))).valid_mask is not None
    ):
        sentences.append(
            f"Only the {int(samples.mask.sum()):,} pixels with a value in every image were used."
        )
    if settings.normalize:
        channels = " in each channel" if samples.channels > 1 else ""
        sentences.append(f"Each image was normalised to zero mean{channels} and unit root mean square.")
    if features.methods_sentence:
        sentences.append(features.methods_sentence)
    return sentences


def _describe_outlines(analysis: Analysis) -> str:
    """Say how the objects were outlined, naming only the methods that were used for the analysed images."""
    assert analysis.specimens is not None
    outlined_by = analysis.specimens.outlined_by
    if outlined_by is None or (outlined_by[analysis.rows] == UNKNOWN_METHOD).any():
        return "One object was outlined in each."
    given = analysis.files(np.flatnonzero(outlined_by[analysis.rows] == FROM_MASK))
    reasons = {reason for _, reason in analysis.dataset.skipped}
    masked = sum(f"{LEFT_OUT_PREFIX}{MASK_REASON_PREFIX}{file}" in reasons for file in given)
    contrast = (
        "as the largest part that differed from the background by "
        f"{analysis.settings.object_threshold:.0%} of the object's own contrast"
    )
    counts = {
        "from the image's mask": masked,
        "from the image's transparency": len(given) - masked,
        contrast: int((outlined_by[analysis.rows] == BY_CONTRAST).sum()),
    }
    used = {way: count for way, count in counts.items() if count}
    if len(used) == 1:
        return f"In each, the object was taken {next(iter(used))}."
    ways = [f"{way} ({analysis.format_count(count)})" for way, count in used.items()]
    return f"The object was taken {' or '.join(ways)}."


def _describe_objects(analysis: Analysis) -> list[str]:
    assert analysis.specimens is not None
    settings, (height, width) = analysis.settings, analysis.images.shape[:2]
    steps = ["centred"]
    if not settings.keep_angle:
        steps.append("turned to match the set's mean (along its longest axis, unless it was round)")
    if not settings.keep_size:
        steps.append("scaled to equal area")
    if describe_features(settings.features).uses_working_size:
        steps.append(f"drawn at {width} × {height} pixels")
    done = f"{', '.join(steps[:-1])} and {steps[-1]}" if len(steps) > 1 else steps[0]
    sentences = [_describe_outlines(analysis), f"It was {done}."]
    if empty := int((~analysis.specimens.has_object).sum()):
        sentences.append(f"No object was found in {analysis.format_count(empty)}, which we left out.")
    return sentences


def _describe_model(analysis: Analysis) -> list[str]:
    settings, spectra = analysis.settings, analysis.model.spectra
    kept = " and ".join(
        f"{spectrum.format_count(k)} ({format_percent(spectrum.ccr[k - 1], 1)} of the variance)"
        for spectrum, k in zip(spectra, analysis.k, strict=True)
    )
    if settings.k:
        why = ""
    elif analysis.method.default_k_rule:
        why = f", {analysis.method.default_k_rule}"
    else:
        why = f", the fewest with a cumulative contribution ratio of at least {100 * settings.threshold:g}%"
    values = describe_features(settings.features).plural if analysis.has_images else "variables"
    if settings.scale or (analysis.method.scales_vectors and not analysis.components_are_images):
        values = f"centred {values}, each scaled to unit variance"
    elif analysis.method.is_nested:
        values = f"centred, unscaled {values}"
    else:
        values = f"unscaled {values}"
    sentences = [analysis.method.report_sentence.format(values=values)]
    sentences.append(f"We kept {kept}{why}.")
    if analysis.skipped:
        names = name_components(settings.method, analysis.skipped)
        sentences.append(f"Of these, we left {names} out of the distances and the reconstructions.")
    if note := analysis.coordinates.note:
        sentences.append(f"Scatter plots show the {note[0].lower()}{note[1:]}.")
    return sentences


def _describe_tree(analysis: Analysis) -> list[str]:
    if (clustering := analysis.clustering) is None:
        return []
    tree, what = clustering.tree, "feature matrices" if analysis.method.has_matrix_scores else "scores"
    first = ""
    if tree.is_grouped:
        first = f"gathered into {tree.n_leaves:,} groups by k-means, and the groups, weighted by size, were "
    linkage = "Ward's" if tree.method == "ward" else tree.method
    agreement = adjusted_rand_index(analysis.classes, clustering.clusters)
    if clustering.count == 1 and not analysis.settings.clusters:
        reason = "Hartigan's dip test found no second mode on the leading components"
        if len(analysis) < MIN_DIP_SAMPLES:
            reason = f"there were too few {analysis.noun}s to test for clusters"
        return [
            f"The {what} were {first}clustered hierarchically by {linkage} linkage on the "
            f"{DISTANCE_NAMES[tree.distance]}. "
            f"The tree was not cut, as {reason}."
        ]
    return [
        f"The {what} were {first}clustered hierarchically by {linkage} linkage on the "
        f"{DISTANCE_NAMES[tree.distance]}, and the tree was cut into {clustering.count:,} "
        f"cluster{'s' if clustering.count > 1 else ''}"
        + ("." if agreement is None else f" (adjusted Rand index with the classes: {agreement:z.2f}).")
    ]
