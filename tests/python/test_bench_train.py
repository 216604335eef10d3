"""`unmoat bench train`. No test depends on a timing."""

import pytest
import torch

from support import run_json, tiny_llama
from unmoat._cli import contest, train_goals
from unmoat._cli.timing import HostTimer

pytest.importorskip("bitsandbytes")
pytest.importorskip("peft")

from unmoat._bitsandbytes import matmul
from unmoat._cli import qlora, time_eight_bit

TRAIN = ["bench", "train", "--shape", "tiny", "--steps", "2", "--length", "8"]
EIGHT_BIT = ["--parameters", "8192", "--layers", "64x128", "--tokens", "3"]


@pytest.fixture(autouse=True)
def _short_timings(monkeypatch):
    monkeypatch.setattr(HostTimer, "_SECONDS", 0)
    monkeypatch.setattr(time_eight_bit, "copies_beyond_cache", lambda device, size: 2)


def test_every_section_runs_with_the_plugin_on_and_off(capsys, device):
    options = ["--sections", "int8,adam,loss,qlora,generate", "--loss-steps", "6"]
    options += ["--dtype", "bfloat16"]
    report = run_json(capsys, *TRAIN, *EIGHT_BIT, *options, "--device", device)
    assert report["failures"] == []
    for section in ("generate", "qlora", "adam", "int8"):
        assert report[section]
        for row in report[section]:
            assert row["unmoat"]["calls"]
            assert not row["bitsandbytes"]["calls"]
            assert contest.ratio(row, "wall_us") > 0
    assert report["qlora"][0]["unmoat"]["calls"]["matmul_4bit.backward"] > 0
    (losses,) = report["loss"]
    assert losses["unmoat"] == pytest.approx(losses["bitsandbytes"], rel=0.01)
    assert losses["unmoat"][5] < losses["unmoat"][0]


def test_a_wrong_answer_is_never_timed_and_stops_no_other_section(capsys, monkeypatch):
    right = matmul.direct_linear
    monkeypatch.setattr(matmul, "direct_linear", lambda *arguments: -right(*arguments))
    options = ["--sections", "generate,adam", "--device", "cpu"]
    report = run_json(capsys, *TRAIN, *EIGHT_BIT, *options, status=1)
    assert [row["unmoat"] for row in report["generate"]] == [None, None]
    assert ["wrong answer" in failure for failure in report["failures"]] == [True, True]
    assert all(row["unmoat"] for row in report["adam"])


def test_a_random_model_has_the_layers_of_a_loaded_one(tmp_path, device):
    tiny_llama().save_pretrained(tmp_path)

    def kinds(model):
        qlora.Tuner(model, checkpointing=True)
        modules = {name: type(module) for name, module in model.named_modules()}
        return modules, {name: (type(p), p.dtype) for name, p in model.named_parameters()}

    place = (device, torch.bfloat16)
    assert kinds(qlora.random_model("tiny", *place)) == kinds(qlora.load_model(tmp_path, *place))


def test_kernels_that_overlap_count_once():
    assert contest.busy_microseconds([(9000, 10000), (0, 4000), (1000, 2000), (3000, 6000)]) == 7


def test_goals_take_the_worst_case_that_counts():
    def row(case, stock, **facts):
        ours = {"busy_us": 10, "wall_us": 10, "peak_bytes": 10, "share_of_copy": 0.75}
        return {"case": case, "unmoat": ours, "bitsandbytes": dict.fromkeys(ours, stock), **facts}

    report = {
        "generate": [row("token", 20), row("with adapters", 14)],
        "qlora": [row("step", 12, updates=True), row("passes", 1, updates=False)],
        "adam": [row("adam", 1)],
        "int8": [row("few", 25, m=16), row("many", 5, m=512)],
        "loss": [{"unmoat": [4, float("nan")], "bitsandbytes": [4, 3]}],
    }
    verdicts = [(v["value"], v["met"]) for v in train_goals.judge_training(report, on_gpu=True)]
    assert verdicts == [(1.4, False), *[(1.2, True)] * 3, (0.75, True), (2.5, True), (0, False)]
