from itertools import product

import numpy as np
import pytest

from terahisto import InputError
from terahisto.scoring import held_out, leave_one_out, patient_folds


def keeps_classes(labels, splits):
    return all(set(labels[train]) == set(labels) for train, _ in splits)


@pytest.mark.parametrize("seed", range(20))
def test_every_row_is_tested_once_and_no_patient_straddles(seed):
    random = np.random.default_rng(seed)
    patients = random.integers(0, 12, 200).astype(str)
    splits = patient_folds(random.integers(0, 4, 200), patients, 2 + seed % 9, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(200))
    for train, test in splits:
        assert len(test) and len(train) + len(test) == 200
        assert not set(patients[train]) & set(patients[test])


@pytest.mark.parametrize("seed", range(20))
def test_no_training_fold_lacks_a_class(seed):
    """https://github.com/scikit-learn/scikit-learn/issues/28218"""
    labels = np.array([1, 1, 0, 0, 2, 2])
    assert keeps_classes(labels, patient_folds(labels, list("abbccd"), 2, seed))


def test_classes_are_kept_whenever_brute_force_can_keep_them():
    random = np.random.default_rng(0)
    possible = 0
    for seed in range(60):
        pairs = np.array([random.choice(7, 2, replace=False) for _ in range(6)])
        labels, patients = np.repeat(np.arange(6), 2), pairs.ravel()
        sides = np.array(list(product((0, 1), repeat=7)))[:, pairs]
        if (sides[..., 0] != sides[..., 1]).all(axis=1).any():
            possible += 1
            assert keeps_classes(labels, patient_folds(labels, patients, 2, seed))
    assert possible > 10


def test_shuffling_keeps_folds_balanced():
    """https://github.com/scikit-learn/scikit-learn/pull/32540"""
    patients = np.repeat(np.arange(12), 3)
    labels = patients % 3
    seen = set()
    for seed in range(20):
        splits = patient_folds(labels, patients, 4, seed)
        assert all(np.bincount(labels[test]).tolist() == [3, 3, 3] for _, test in splits)
        seen.add(tuple(splits[0][1]))
    assert len(seen) > 10


def test_held_out_takes_its_fraction_of_each_class():
    patients = np.repeat(np.arange(60), 2)
    ((train, test),) = held_out(patients % 3, patients, 0.3)
    assert np.bincount(patients[test] % 3).tolist() == [12, 12, 12]
    assert not set(patients[train]) & set(patients[test])


def test_held_out_trains_on_the_only_patient_of_a_class():
    labels = np.array([0, 1] * 4 + [0, 2])
    for seed in range(12):
        splits = held_out(labels, np.arange(10), 0.2, seed)
        assert keeps_classes(labels, splits) and 2 <= len(splits[0][1]) <= 3


def test_a_patient_in_two_batches_is_not_trained_on_while_tested():
    splits = leave_one_out(list("xxyyz"), patients=list("abbcd"))
    assert [(train.tolist(), test.tolist()) for train, test in splits] == [
        ([3, 4], [0, 1]),
        ([0, 4], [2, 3]),
        ([0, 1, 2, 3], [4]),
    ]


@pytest.mark.parametrize(
    ("patients", "folds", "message"),
    [("aabb", 3, "at most 2 folds"), ("aaaa", 2, "only one patient"), ("abcd", 1, "2 or more")],
)
def test_impossible_folds_are_refused(patients, folds, message):
    with pytest.raises(InputError, match=message):
        patient_folds([0, 1, 0, 1], list(patients), folds)
