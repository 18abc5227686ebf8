import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from terahisto import scoring


def cohort(random, patients, pulses=40):
    """Two classes, and patients whose own accuracy scatters around 0.75."""
    patient = np.repeat(np.arange(patients), pulses)
    truth = random.integers(0, 2, len(patient))
    right = random.random(len(patient)) < random.beta(6, 2, patients)[patient]
    return truth, np.eye(2)[np.where(right, truth, 1 - truth)], patient


@pytest.mark.parametrize("patients", [3, 15])
def test_intervals_cover_the_true_accuracy(patients):
    random = np.random.default_rng(patients)
    covered = []
    for _ in range(100):
        truth, probabilities, patient = cohort(random, patients)
        found = scoring.score(truth, probabilities, ("a", "b"), patient).accuracy
        covered.append(found.low <= 0.75 <= found.high)
    assert np.mean(covered) >= 0.9


def test_independent_pulses_get_about_wilsons_interval():
    right = np.arange(400) < 300
    found = scoring.score(np.zeros(400, int), np.eye(2)[1 - right], ("a", "b"), np.arange(400))
    expected = stats.binomtest(300, 400).proportion_ci(method="wilson")
    assert (found.accuracy.low, found.accuracy.high) == pytest.approx(expected, abs=0.004)


def test_repeating_pulses_does_not_narrow_the_interval():
    truth, probabilities, patient = cohort(np.random.default_rng(0), 10)
    once, tenfold = (
        scoring.score(truth.repeat(n), probabilities.repeat(n, 0), ("a", "b"), patient.repeat(n))
        for n in (1, 10)
    )
    assert tenfold.accuracy.low == pytest.approx(once.accuracy.low)


def test_a_perfect_score_on_few_specimens_is_not_certain():
    truth = np.arange(20) % 2
    found = scoring.score(truth, np.eye(2)[truth], ("a", "b"), np.arange(20))
    assert 0.75 < found.accuracy.low < 0.85 and found.accuracy.high == 1


def test_auc_is_exact_and_undefined_metrics_are_null():
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(1, 3, 900), random.dirichlet(np.ones(4), 900)
    found = scoring.score(truth, probabilities, ("background", "a", "b", "c"), np.arange(900) % 9)
    written = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert list(written["classes"]) == ["a", "b", "c"]
    expected = roc_auc_score(truth == 1, probabilities[:, 1])
    assert written["classes"]["a"]["auc"] == pytest.approx(expected)
    assert written["accuracy"] == np.mean(probabilities.argmax(axis=1) == truth)
    assert written["classes"]["c"]["recall"] is written["classes"]["c"]["auc"] is None


def test_paired_difference_is_about_the_paired_t_test_on_patients():
    random = np.random.default_rng(1)
    patient = np.repeat(np.arange(12), 200)
    first, second = random.random((2, 2400)) < random.uniform(0.5, 1, (2, 12))[:, patient]
    found = scoring.paired_difference(first, second, patient)
    expected = stats.ttest_rel(first.reshape(12, -1).mean(1), second.reshape(12, -1).mean(1))
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.15)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval(), abs=0.01)
    assert scoring.paired_difference(first, first, patient).p_value == 1
