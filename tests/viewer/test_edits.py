import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from filelock import FileLock

from terahisto import InputError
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


def test_viewers_that_save_at_once_lose_nothing(tmp_path):
    def write_slowly(path, items):
        time.sleep(0.05)
        path.write_bytes(json.dumps(items).encode())

    path = tmp_path / "regions" / "items"
    viewers = [Edits(path, lambda p: json.loads(p.read_bytes()), write_slowly) for _ in range(4)]
    for item, edits in enumerate(viewers):
        edits.change(add=[item])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Edits.save, viewers))
    assert sorted(edits_of(path).items) == [0, 1, 2, 3]


def test_a_save_that_cannot_lock_says_why_and_keeps_the_drawing(tmp_path, monkeypatch):
    monkeypatch.setattr("terahisto.viewer.edits._PATIENCE_S", 0.01)
    edits = edits_of(tmp_path / "regions" / "items")
    edits.change(add=[1])
    (tmp_path / "regions").touch()
    with pytest.raises(InputError, match="Could not write"):
        edits.save()
    (tmp_path / "regions").unlink()
    other = FileLock(edits.path.with_name(".terahisto.lock"))
    with other, pytest.raises(InputError, match="Another viewer"):
        edits.save()
    edits.save()
    assert edits_of(edits.path).items == [1]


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
