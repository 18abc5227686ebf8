"""`auto` beside the papers' models and aeon's classifiers, on identical simulated splits.

Every method trains on the same patients and is scored on the same pulses of unseen ones. `auto`
was developed on seeds 1 to 5 of the default settings; no cohort here uses those seeds, and the
changed settings were never tuned on. aeon's classifiers are too slow for whole scans, so each
gets a random sample of the tissue pixels, which is also the sample that all are scored on.
"""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from scipy import ndimage
from timing import best_seconds, print_table

import terahisto as th
from terahisto import scoring, simulate
from terahisto.pipeline import FeatureCache
from terahisto.simulate import Contrast, Instrument, tissues

PEERS = {"MiniRocket": MiniRocketClassifier, "MultiRocket-Hydra": MultiRocketHydraClassifier}
PAPER_MODELS = ("eser-subspace-knn", "eser-knn-euclidean", "eser-svm-cubic", "mixture")
SETTINGS = {
    "default": {"seed": 101},
    "noisier, slower pulse, humid": {
        "seed": 102,
        "instrument": Instrument(noise=2e-3, pulse_width_ps=0.36, humidity=0.2, jitter_ps=0.01),
    },
    "quartz at 12°, coarser step, more spread": {
        "seed": 103,
        "instrument": Instrument(
            step_ps=0.05, samples=640, angle_deg=12, window_index=2.11, spot_mm=0.45
        ),
        "contrast": Contrast(index_spread=0.045, absorption_spread=0.14),
    },
}
FURTHER_SEEDS = (104, 105, 106)
SCANS, TRAINING_PIXELS, TEST_PIXELS = 10, 150, 100
TRAINING_PATIENTS, TEST_PATIENTS = 63, 150
COLUMNS = ("Cohort", "`auto`", *PEERS, "Best of the papers' models", "Errors, `auto` / best other")


def peer_labels(pulses, labels, test_pulses):
    return {
        name: peer(random_state=0).fit(pulses, labels).predict(test_pulses)
        for name, peer in PEERS.items()
    }


def comparison(name, truth, predicted):
    accuracy = {method: np.mean(labels == truth) for method, labels in predicted.items()}
    auto, paper = accuracy.pop("auto"), max(accuracy[model] for model in PAPER_MODELS)
    scores = (auto, *(accuracy[peer] for peer in PEERS), paper)
    ratio = (1 - auto) / max(1 - max(accuracy.values()), 1e-9)
    return name, *(f"{score:.3f}" for score in scores), f"{ratio:.2f}"


def tissue(scan):
    return (scan.labels != "background") & ~scan.dead


def sampled(scans, count):
    """The pulses and labels of random tissue pixels, and where in each scan they are."""
    rng = np.random.default_rng(0)
    places = [tuple(rng.permutation(np.argwhere(tissue(scan)))[:count].T) for scan in scans]
    pairs = list(zip(scans, places, strict=True))
    pulses = np.concatenate([scan.measurement.pulses[at] for scan, at in pairs])
    return pulses, np.concatenate([scan.labels[at] for scan, at in pairs]), places


def make_scans(first, settings):
    return [simulate.make_scan(patient, **settings) for patient in range(first, first + SCANS)]


def map_scores(name, model, scans):
    """Scores on every tissue pixel."""
    maps = [model.predict(scan.measurement) for scan in scans]

    def gathered(pick):
        return np.concatenate([pick(s, m)[tissue(s)] for s, m in zip(scans, maps, strict=True)])

    truth, labels = gathered(lambda s, m: s.labels), gathered(lambda s, m: m.labels)
    status, bubble = gathered(lambda s, m: m.status), gathered(lambda s, m: s.bubble)
    fluid, right = gathered(lambda s, m: s.fluid), truth == labels
    dice = [
        2 * np.sum(right & (truth == each)) / (np.sum(truth == each) + np.sum(labels == each))
        for each in ("cancer", "fibrous", "muscle")
    ]
    foci = []
    for scan, found in zip(scans, maps, strict=True):
        pieces, count = ndimage.label(scan.focus)
        foci += list(ndimage.mean(found.labels == "cancer", pieces, range(1, count + 1)) >= 0.5)
    confidence = gathered(lambda s, m: m.probabilities.max(axis=-1))
    wet = np.isin(truth, ("cancer", "muscle"))
    shares = (
        np.mean(status[bubble] != "ok"),
        np.mean(status[fluid] != "ok"),
        np.mean(status[~bubble & ~fluid] == "unknown"),
        np.mean(status[wet] == "uncertain"),
        np.mean(((status == "ok") & ~right)[wet]),
    )
    return (
        name,
        f"{right.mean():.3f}",
        " / ".join(f"{each:.2f}" for each in dice),
        f"{sum(foci)} of {len(foci)}",
        f"{scoring.reliability(confidence, right).error:.3f}",
        *(f"{share:.1%}" for share in shares),
    )


def on_scans(folder):
    compared = []
    for name, settings in SETTINGS.items():
        study = th.read_study(simulate.write_scans(folder / "scans", patients=SCANS, **settings))
        pulses, labels, _ = sampled(make_scans(1, settings), TRAINING_PIXELS)
        unseen = make_scans(SCANS + 1, settings)
        test_pulses, truth, places = sampled(unseen, TEST_PIXELS)
        predicted, cache = peer_labels(pulses, labels, test_pulses), FeatureCache()
        for method in (*PAPER_MODELS, "auto"):
            model = th.train(study, method, cache=cache)
            maps = (model.predict(scan.measurement).labels for scan in unseen)
            predicted[method] = np.concatenate([m[at] for m, at in zip(maps, places, strict=True)])
        compared.append(comparison(f"Scans: {name}", truth, predicted))
    print_table(COLUMNS, compared)


def on_whole_maps(folder):
    def scores(name, settings, regions=False):
        study = simulate.write_scans(folder / "scans", patients=SCANS, regions=regions, **settings)
        return map_scores(name, th.train(study), make_scans(SCANS + 1, settings))

    default = SETTINGS["default"]
    hard = default | {"contrast": simulate.HARD_CONTRAST}
    mapped = [scores(name, settings) for name, settings in SETTINGS.items()]
    mapped += [scores(f"default, seed {seed}", {"seed": seed}) for seed in FURTHER_SEEDS]
    mapped.append(scores("default, from sparse rectangles", default, regions=True))
    mapped.append(scores("`hard` contrast", hard))
    with patch.dict(tissues._FRESH, muscle=tissues._FRESH["cancer"]):
        mapped.append(scores("muscle identical to cancer", hard))
    header = (
        *("Cohort", "Accuracy", "Dice: cancer / fibrous / muscle", "1 mm foci found"),
        *("Calibration error", "Bubble not `ok`", "Fluid not `ok`", "Clean `unknown`"),
        *("Cancer, muscle `uncertain`", "Cancer, muscle wrong yet `ok`"),
    )
    print_table(header, mapped)


def on_split(training, test):
    """The true labels of the test rows, and those that each method gives."""
    train_pulses, test_pulses = (
        [study.load(row).pulses[0] for row in study.rows] for study in (training, test)
    )
    samples = min(map(len, train_pulses + test_pulses))
    predicted = peer_labels(
        np.array([pulse[:samples] for pulse in train_pulses]),
        np.array([row.label for row in training.rows]),
        np.array([pulse[:samples] for pulse in test_pulses]),
    )
    cache = FeatureCache()
    for method in ("auto", *PAPER_MODELS):
        found = th.train(training, method, cache=cache).predict_study(test, cache)
        predicted[method] = np.array([prediction.labels[0] for prediction in found])
    return np.array([row.label for row in test.rows]), predicted


def split(study, seen):
    return (
        study.subset(row for row in study.rows if (row.patient in seen) == training)
        for training in (True, False)
    )


def on_blocks(folder):
    rows = []
    for name, settings in SETTINGS.items():
        patients = TRAINING_PATIENTS + TEST_PATIENTS
        study = th.read_study(
            simulate.write_blocks(folder / "blocks", patients=patients, **settings)
        )
        seen = list(dict.fromkeys(row.patient for row in study.rows))[:TRAINING_PATIENTS]
        title = f"Blocks: {name.removeprefix('quartz at 12°, ')}"
        rows.append(comparison(title, *on_split(*split(study, seen))))
    print_table(COLUMNS, rows)


def on_real_study(path):
    """Leave one patient out. aeon needs equal lengths, so longer pulses are cut to the shortest."""
    study = th.read_study(path)
    folds = [on_split(*split(study, set(study.patients) - {left})) for left in study.patients]
    predicted = {name: np.concatenate([fold[1][name] for fold in folds]) for name in folds[0][1]}
    truth = np.concatenate([fold[0] for fold in folds])
    print_table(COLUMNS, [comparison(f"Real: {path.parent.name}", truth, predicted)])


def timings(folder):
    study = simulate.write_scans(folder / "scans", patients=SCANS, seed=101)
    scan, models = simulate.make_scan(99, seed=101).measurement, []
    seconds = best_seconds({"Train on ten scans": lambda: models.append(th.train(study))}, 1)
    seconds |= best_seconds({"Map one scan": lambda: models[0].predict(scan)})
    print_table(("100 × 100 × 1,024", "Seconds"), [(k, f"{v:.2f}") for k, v in seconds.items()])


if __name__ == "__main__":
    parts = {"scans": on_scans, "maps": on_whole_maps, "blocks": on_blocks, "timings": timings}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--study", type=Path, help="compare on this study of points instead")
    arguments = parser.parse_args()
    if arguments.study:
        on_real_study(arguments.study)
    else:
        for part in [arguments.only] if arguments.only else parts:
            with tempfile.TemporaryDirectory() as scratch:
                parts[part](Path(scratch))
