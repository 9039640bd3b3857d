"""A simulation of how often each claim is made about pure noise. Run it for the table in docs/chance.md."""

import sys
from collections import Counter

import numpy as np

from engine import analyze
from engine.analysis.components.one_component import find_class_separation
from engine.analysis.new_samples.calibration import calibrate
from engine.analysis.new_samples.transform import project_dataset
from engine.analysis.quality.label_errors import find_label_errors
from engine.analysis.quality.outliers import find_outliers
from engine.analysis.recognition.cross_validation import evaluate
from engine.analysis.statistics.associations import find_associations
from engine.analysis.statistics.class_differences import compare_classes
from engine.analysis.statistics.parallel_analysis import find_noise_floor

NEW = 20  # This many further samples are generated to test the flagging of new samples.


def recording(random, count):
    """Return frames (count, 8, 8) that mix three slowly changing signals with noise."""
    signals = random.normal(size=(count + 50, 3))
    for frame in range(1, len(signals)):
        signals[frame] += 0.9 * signals[frame - 1]
    return (signals[50:] @ random.normal(size=(3, 64)) + random.normal(size=(count, 64))).reshape(-1, 8, 8)


# Each kind of data has a number of samples, a number of classes, and a function that generates values.
KINDS = {
    "Poisson images": (24, 2, lambda random, count: random.poisson(20, (count, 12, 12)).astype(np.uint8)),
    "normal table": (60, 3, lambda random, count: random.normal(size=(count, 6)) * [5, 3, 2, 1, 1, 1]),
    "uniform square": (200, 2, lambda random, count: random.uniform(size=(count, 2))),
    "recording": (150, 3, recording),
}


def claims(kind, random):
    """Generate one data set with random labels, and return which claims EigenLens makes about it."""
    count, classes, generate = KINDS[kind]
    values, new = np.split(generate(random, count + NEW), [count])
    run_length = 25 if generate is recording else 1
    labels = np.repeat(random.permutation(np.arange(count // run_length) % classes), run_length)
    analysis = analyze(values, labels=labels, linkage="none").analysis
    groups = compare_classes(analysis)
    new_dataset = analyze(new, linkage="none").analysis.dataset
    found = {
        "the classes differ": groups.p <= 0.05,
        "a pair differs": any(pair.p <= 0.05 for pair in groups.pairs),
        "the spread differs": groups.spread_p <= 0.05,
        "a component follows a column": (find_associations(analysis).p <= 0.05).any(),
        "there is a best pair": find_class_separation(analysis).best_pair is not None,
        "recognition is above chance": evaluate(analysis, curves=False).beats_chance,
        "a label is suspect": len(find_label_errors(analysis).samples) > 0,
        "there is an outlier": find_outliers(analysis).count > 0,
        "there are clusters": analyze(values).analysis.clustering.count > 1,
        "a new sample is flagged": project_dataset(analysis, new_dataset, calibrate(analysis)).unusual.mean(),
    }
    if generate is not recording:  # A recording really has three components above noise.
        found["a component is above noise"] = find_noise_floor(analysis).count > 0
    return found


def rates(kind, repeats, seed):
    """Return how often each claim is made in this number of simulated data sets."""
    total = Counter()
    for repeat in range(repeats):
        total.update(
            {
                name: float(value)
                for name, value in claims(kind, np.random.default_rng([seed, repeat])).items()
            }
        )
    return {name: value / repeats for name, value in total.items()}


if __name__ == "__main__":
    table = [rates(kind, int(sys.argv[1]), seed=3) for kind in KINDS]
    for name in table[0]:
        print("|", " | ".join([name, *(f"{one[name]:.1%}" if name in one else "" for one in table)]), "|")
