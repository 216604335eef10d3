"""`unmoat bench sparse`. No test depends on a timing."""

import pytest
import torch

from support import run_json
from unmoat._cli.sparse import host_peers, matrices, verdicts
from unmoat._cli.timing import HostTimer
from unmoat.sparse import _calls

SMALL = ["bench", "sparse", "--entries", "20000"]
SPEED = [*SMALL, "--sections", "speed", "--matrices", "uniform", "--device", "cpu"]


@pytest.fixture(autouse=True)
def _short_timings(monkeypatch):
    monkeypatch.setattr(HostTimer, "_SECONDS", 0)


def test_every_row_is_checked_and_timed(capsys, device):
    report = run_json(capsys, *SMALL, "--device", device)
    assert report["failures"] == []
    assert (len(report["speed"]), len(report["growth"])) == (4 * 19, 4 * 5)
    assert all(row["unmoat"]["us"] > 0 and row["floor"]["us"] > 0 for row in report["speed"])
    compared = {row["group"] for row in report["speed"] if row["peer"]}
    assert compared == report["means"].keys() >= {"SpGEMM", "addition", "transposition"}
    assert device == "cpu" or all(row["peer"] for row in report["speed"])


@pytest.mark.parametrize("kind", matrices.KINDS)
def test_matrices_are_canonical_and_near_the_size_asked(kind):
    a = matrices.KINDS[kind](100_000, torch.device("cpu"))
    rows, columns = a.coordinates()
    assert ((rows.long() * a.size + columns).diff() > 0).all()
    assert 90_000 < a.entries <= 100_000
    assert (a.outer.diff().max() > 1000) == (kind == "power-law")


@pytest.mark.parametrize(
    ("operation", "call"),
    [
        *(("spmv", "multiply"), ("spmm", "multiply"), ("sddmm", "sample"), ("spgemm", "product")),
        *(("add", "add"), ("transpose", "convert"), ("solve", "solve")),
    ],
)
def test_one_wrong_element_is_never_timed(capsys, monkeypatch, operation, call):
    right = getattr(_calls, call)

    def wrong(*arguments, **options):
        result = right(*arguments, **options)
        getattr(result, "values" if hasattr(result, "format") else "data")[3] += 0.5
        return result

    monkeypatch.setattr(_calls, call, wrong)
    report = run_json(capsys, *SPEED, "--operations", operation, "--peers", "none", status=1)
    assert [row["unmoat"] for row in report["speed"]] == [None] * len(report["failures"])
    assert all("wrong answer" in failure for failure in report["failures"])


def test_a_peers_failure_is_noted_and_is_not_ours(capsys, monkeypatch):
    monkeypatch.setattr(host_peers.SciPy, "transpose", lambda *_: {"broken": lambda: 1 / 0})
    report = run_json(capsys, *SPEED, "--operations", "transpose", "--peers", "scipy,cusparse")
    assert report["left_out"] == {"cusparse": "it needs an NVIDIA GPU"}
    assert report["speed"][0]["skipped"] == {"scipy broken": "division by zero"}


def test_a_good_mean_does_not_hide_a_bad_case():
    rows = [
        {
            "group": "SpMM",
            "case": "SpMM 16",
            "matrix": kind,
            "unmoat": {"us": 1},
            "peer": {"us": us},
        }
        for kind, us in (("stencil", 8), ("banded", 0.5))
    ]
    mean, worst = verdicts.judge(rows, on_gpu=True)
    assert (mean["value"], mean["met"]) == (pytest.approx(2), True)
    assert (worst["at"], worst["met"]) == ("SpMM 16, banded", False)
