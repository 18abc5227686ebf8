"""What is on disk after a bad file, a full disk or a kill."""

import signal
import sys

import numpy as np
import pandas as pd
import pytest
from command_line import contents, terahisto

import terahisto as th

# Past this size a write fails as on a full disk or, with the signal restored, kills the process.
FULL = """
import resource, sys
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
"""
KILL = FULL + "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
WRITERS = {
    "train study.csv --out earlier/lab.model": ["lab.model"],
    "predict lab.model p0-0.npz --out earlier": ["report.html", "predictions.csv"],
    "convert p0-0.npz --out earlier/points.thz": ["points.thz"],
}
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot limit a file's size")


def write_earlier(lab, command):
    (lab / "earlier").mkdir()
    for name in WRITERS[command]:
        (lab / "earlier" / name).write_bytes(b"the earlier output")
    return contents(lab / "earlier")


@posix
@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_leaves_the_earlier_output(lab, command):
    earlier = write_earlier(lab, command)
    done = terahisto(*command.split(), before=FULL, cwd=lab)
    assert done.returncode == 2, done.stderr
    assert done.stderr.startswith("Error: Could not write to earlier")
    assert "Traceback" not in done.stderr
    assert contents(lab / "earlier") == earlier


@posix
@pytest.mark.parametrize("command", WRITERS)
def test_a_kill_while_writing_leaves_the_earlier_output(lab, command):
    earlier = write_earlier(lab, command)
    done = terahisto(*command.split(), before=KILL, cwd=lab)
    assert done.returncode == -signal.SIGXFSZ
    after = contents(lab / "earlier")
    assert {name: data for name, data in after.items() if not name.startswith(".")} == earlier
    assert len(after) > len(earlier), "the kill came before any writing"


@posix
def test_a_request_to_terminate_leaves_no_scratch_files(lab):
    stop = """
import os, signal, terahisto.io
terahisto.io.write_table = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
"""
    before = contents(lab)
    done = terahisto("predict", "lab.model", "p0-0.npz", "--out", "out", before=stop, cwd=lab)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, "")
    assert contents(lab) == before


def test_the_figures_of_an_earlier_evaluation_go_with_its_report(lab):
    for model in ("auto", "eser-knn-cosine"):
        th.evaluate(lab, model, folds=2, shuffled=False, jobs=1).save(lab / "out")
    assert [file.stem for file in lab.glob("out/figures/roc*.svg")] == ["roc-eser-knn-cosine"]


def test_a_warning_in_the_report_is_also_printed(tmp_path):
    study = th.read_study(th.simulate.write_blocks(tmp_path, patients=4))
    th.train(study).save(tmp_path / "lab.model")
    bare = study.load(study.rows[0])
    np.savez(tmp_path / "bare.npz", pulses=bare.pulses, time_ps=bare.time_ps)
    files = ("bare.npz", "bare.npz", "--thickness-mm", bare.thickness_mm)
    done = terahisto("predict", "lab.model", *files, "--out", "out", cwd=tmp_path)
    assert "bare.npz and 1 more: It has no reference" in done.stdout


def test_an_output_that_cannot_be_replaced_stops_the_others(lab):
    for name in ("report.html", "predictions.csv", "specimens.csv"):
        (lab / name / name).mkdir(parents=True)
        done = terahisto("predict", "lab.model", "p0-0.npz", "--out", name, cwd=lab)
        assert done.returncode == 2
        assert contents(lab / name) == {name: None}


@pytest.mark.parametrize("jobs", [1, 2])
def test_unreadable_files_do_not_stop_a_batch(lab, jobs):
    (lab / "cut.npz").write_bytes((lab / "p0-0.npz").read_bytes()[:900])
    files = ["cut.npz", "p0-0.npz", "lost.thz", "p1-1.npz"]
    done = terahisto("predict", "lab.model", *files, "--out", "out", "--jobs", jobs, cwd=lab)
    assert done.returncode == 2
    assert "2 of 4 files gave no result" in done.stderr
    assert "Traceback" not in done.stderr
    report = (lab / "out/report.html").read_text(encoding="utf-8")
    for name in ("cut.npz", "lost.thz"):
        assert name in done.stderr
        assert name in report
    table = pd.read_csv(lab / "out/predictions.csv")
    found = set(zip(table["file"], table["label"], strict=True))
    assert found == {("p0-0.npz", "cancer"), ("p1-1.npz", "fat")}
