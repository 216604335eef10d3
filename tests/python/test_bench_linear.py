"""`unmoat bench linear`. No test here depends on how long anything takes."""

import sys

import pytest

import unmoat as um
from support import run_json
from unmoat._cli import goals, peer

SMALL = ["bench", "linear", "--layers", "256x512", "--tokens", "1,20"]


def test_bench_linear_fills_every_cell(capsys, device):
    report = run_json(capsys, *SMALL, "--device", device)
    assert report["failures"] == []
    contenders = {"unmoat", "bf16", "bitsandbytes"} - set(report["left_out"])
    cases = [(row["scales"], row["m"]) for row in report["linear"]]
    assert cases == [("plain", 1), ("plain", 20), ("nested", 1), ("nested", 20)]
    assert [row["floor"]["bytes"] for row in report["linear"][::2]] == [73728, 67620]
    assert all(row["unmoat"]["kernel"] in um.kernels("linear", device) for row in report["linear"])
    assert (len(report["codecs"]), len(report["host"])) == (4, 2)
    for row in report["linear"] + report["codecs"] + report["host"]:
        assert all(row[name]["us"] > 0 for name in contenders & set(row))


def test_bench_linear_never_times_a_wrong_answer(capsys, wrong_linear):
    options = ["--device", "cpu", "--scales", "plain", "--sections", "linear", "--peers", "bf16"]
    report = run_json(capsys, *SMALL, *options, status=1)
    assert all(row["unmoat"] is None and row["bf16"] for row in report["linear"])
    assert ["wrong answer" in failure for failure in report["failures"]] == [True, True]


def test_bench_linear_survives_its_peer(capsys, monkeypatch):
    options = [*SMALL, "--device", "cpu", "--scales", "plain", "--sections", "linear"]
    if run_json(capsys, *options, "--sections", "none")["left_out"] == {}:
        monkeypatch.setattr(peer, "packings", lambda layer: 1 / 0)
        report = run_json(capsys, *options)
        assert report["failures"] == ["bitsandbytes, 256x512 nf4 plain: division by zero"]
        assert all(row["unmoat"] and row["bf16"] for row in report["linear"])
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    kernel = um.kernels("linear")[-1]
    report = run_json(capsys, *options, "--kernel", kernel)
    assert list(report["left_out"]) == ["bitsandbytes"]
    assert [row["unmoat"]["kernel"] for row in report["linear"]] == [kernel] * 2


def test_goals_take_the_worst_case_or_the_geometric_mean():
    def row(n, m, ours, floor, theirs):
        times = {"unmoat": ours, "floor": floor, "bitsandbytes": theirs}
        case = {"n": n, "k": 4096, "m": m, "format": "nf4", "scales": "plain", "bf16": None}
        return case | {name: {"us": us} for name, us in times.items()}

    rows = [row(4096, 1, 10, 1, 20), row(14336, 4, 10, 6, 180), row(1024, 512, 10, 1, 9)]
    codec = {"n": 1, "k": 1, "format": "nf4", "scales": "plain", "operation": "quantize"}
    codec |= {"unmoat": {"us": 1, "bytes": 3}, "copy": {"us": 1, "bytes": 4}}
    verdicts = list(goals.judge({"linear": rows, "codecs": [codec], "host": []}, on_gpu=True))
    assert [verdict["value"] for verdict in verdicts] == pytest.approx([6, 0.6, 0.1, 0.9, 0.75])
    assert [verdict["met"] for verdict in verdicts] == [True, False, False, False, True]


def test_bench_linear_checks_and_times_pytorch_int4(capsys, device):
    arguments = "--layers", "64x256", "--tokens", "1,3", "--sections", "linear", "--peers", "int4"
    report = run_json(capsys, "bench", "linear", "--device", device, *arguments)
    assert report["failures"] == []
    assert all(row["int4"]["error"] < 0.01 for row in report["linear"])
