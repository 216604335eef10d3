"""`unmoat bench comm`. No test depends on a timing."""

import os
import sys

import pytest

from support import run_json
from unmoat import distributed
from unmoat._cli import main
from unmoat._cli.comm import from_c, processes, verdicts

SMALL = ["bench", "comm", "--sizes", "8,1024,70000"]
CPU = [*SMALL, "--device", "cpu", "--ranks", str(min(2, len(os.sched_getaffinity(0))))]


def test_every_cpu_row_is_checked_and_timed(capsys):
    report = run_json(capsys, *CPU)
    assert report["failures"] == []
    assert [len(report[name]) for name in ("mpi", "gloo", "gpu", "scratch")] == [6, 6, 0, 2]
    installed = from_c.FAMILIES.keys() - report["left_out"]
    assert all(row[who]["us"] > 0 for row in report["mpi"] for who in ("unmoat", *installed))
    assert all(row[who]["us"] > 0 for row in report["gloo"] for who in ("unmoat", "gloo"))
    assert report["scratch"][0]["reported_bytes"] == report["scratch"][1]["reported_bytes"]


@pytest.mark.cuda
def test_every_gpu_row_is_checked_and_timed(capsys):
    report = run_json(capsys, *SMALL, "--sections", "gpu,scratch")
    assert report["failures"] == []
    assert (len(report["gpu"]), len(report["scratch"])) == (2 * 2 * 2 * 3, 6)
    assert all(row["unmoat"]["us"] > 0 for row in report["gpu"])


def test_a_wrong_answer_fails_its_section_and_no_other(capsys, monkeypatch):
    monkeypatch.setattr(distributed.Communicator, "all_reduce", lambda _, x, out: out.copy_(x + 1))
    monkeypatch.setattr(from_c, "FAMILIES", {})
    report = run_json(capsys, *CPU, "--sections", "mpi,scratch", status=1)
    assert ["wrong answer" in failure for failure in report["failures"]] == [True]
    assert report["scratch"] == []
    assert [(row["unmoat"]["us"] > 0, row["peer"]) for row in report["mpi"]] == [(True, None)] * 6


@pytest.mark.parametrize(
    ("option", "message"), [("--ranks=100000", "take turns"), ("--sizes=6", "multiple of 4")]
)
def test_refusals(capsys, option, message):
    assert main(["bench", "comm", option]) == 1
    assert message in capsys.readouterr().err


def test_a_rank_that_fails_ends_the_others():
    programs = "import time; time.sleep(3600)", "raise SystemExit('it broke')"
    with pytest.raises(RuntimeError, match="status 1: it broke"):
        processes.run([[sys.executable, "-c", program] for program in programs])


def test_the_gpu_goals_go_by_the_worst_case():
    def row(ranks, size, us):
        where = {"operation": "all_reduce", "ranks": ranks, "size": size, "path": "direct"}
        return {**where, "unmoat": {"us": us}, "floor": {"us": 70}}

    rows = [row(2, 1024, 2), row(4, 1024, 5), row(2, 1 << 20, 1000), row(2, 1 << 28, 100)]
    small, large = verdicts.judge({"mpi": [], "gloo": [], "gpu": rows, "scratch": []})
    assert (small["at"], small["met"]) == ("4 ranks, 5.00 us", False)
    assert (large["value"], large["met"]) == (pytest.approx(0.7), True)
