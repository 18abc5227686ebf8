import json

import numpy as np

from terahisto.viewer.edits import Edits


def edits_of(path):
    return Edits(
        path,
        lambda path: json.loads(path.read_bytes()),
        lambda path, items: path.write_bytes(json.dumps(items).encode()),
    )


def test_nothing_is_written_before_saving(tmp_path):
    edits = edits_of(tmp_path / "items")
    edits.change(add=[1])
    assert edits.unsaved and not edits.path.exists()
    edits.undo()
    assert not edits.unsaved and not edits.can_undo and edits.items == []


def test_two_tabs_keep_what_the_other_saved(tmp_path):
    (path := tmp_path / "items").write_bytes(b"[1, 2]")
    first, second = edits_of(path), edits_of(path)
    first.change(add=[3], erase=[1])
    second.change(add=[4])
    first.save()
    second.save()
    assert edits_of(path).items == [2, 3, 4]
    second.undo()
    second.save()
    assert edits_of(path).items == [2, 3]


def test_any_mix_of_steps_matches_a_stack_of_sets(tmp_path):
    rng = np.random.default_rng(0)
    edits, states = edits_of(tmp_path / "items"), [set()]
    for step, item in rng.integers(0, (4, 6), (600, 2)).tolist():
        if step == 0:
            edits.change(add=[item])
            states.append(states[-1] | {item})
        elif step == 1 and item in states[-1]:
            edits.change(erase=[item])
            states.append(states[-1] - {item})
        elif step == 2:
            edits.undo()
            states = states[:-1] or states
        elif step == 3:
            edits.save()
            assert set(edits_of(edits.path).items) == states[-1]
        assert sorted(edits.items) == sorted(states[-1])
