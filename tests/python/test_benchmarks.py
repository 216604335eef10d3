"""The benchmarks of the microscaled formats and of experts. None depends on a timing."""

import gc
import sys
from unittest import mock

import pytest
import torch

import unmoat as um
from support import run_json
from unmoat._cli import benchmark, experts, goals, gpt_oss, humming_peer, time_experts, triton_peer
from unmoat._cli.decoding import EagerDecoder, StaticDecoder
from unmoat._cli.timing import HostTimer, Recorder, capture_graph
from unmoat.torch import PackedExperts

MOE = ["bench", "moe", "--shapes", "tiny", "--tokens", "1,20"]
FORWARD = ["--routings", "even", "--directions", "forward", "--device", "cpu"]
GPT_OSS = ["bench", "gpt-oss", "--shape", "tiny", "--tokens", "2", "--lora-batch", "2x12"]
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _short_timings(monkeypatch):
    monkeypatch.setattr(HostTimer, "_SECONDS", 0)


def test_bench_moe_fills_every_cell(capsys, device):
    report = run_json(capsys, *MOE, "--device", device, "--peers", "none")
    assert report["failures"] == []
    rows = {(row["direction"], row["routing"], row["m"]): row for row in report["moe"]}
    assert len(rows) == 8
    for row in rows.values():
        assert row["unmoat"]["us"] > 0
        assert row["unmoat"]["kernel"] in um.kernels("moe", device)
    assert rows["forward", "even", 1]["floor"]["bytes"] == 4 * 3 * 96 * 96 * 17 // 32


def test_skewed_routing_is_skewed_and_no_logits_tie():
    even, skewed = (experts.random_logits(256, 128, routing) for routing in ("even", "skewed"))
    assert all(len(row.unique()) == 128 for row in skewed)
    busiest = [logits.topk(4).indices.flatten().bincount().max() for logits in (even, skewed)]
    assert busiest[0] < 32 < 128 < busiest[1]


def test_bench_moe_never_times_a_wrong_answer(capsys, monkeypatch):
    moe, backward = um.moe, time_experts._moe_backward
    monkeypatch.setattr(um, "moe", lambda *arguments, kernel: moe(*arguments[:-1]))
    monkeypatch.setattr(time_experts, "_moe_backward", lambda *a: [backward(*a)[0] * 1.02])
    report = run_json(capsys, *MOE, "--routings", "even", "--device", "cpu", status=1)
    assert [row["unmoat"] for row in report["moe"]] == [None] * 4
    assert all("wrong answer" in failure for failure in report["failures"])


def test_a_missing_peer_is_reported_with_how_to_get_it(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpt_oss_triton_kernels", None)
    with pytest.raises(ImportError, match="huggingface/kernels-community"):
        triton_peer.version(torch.device("cuda"))
    assert run_json(capsys, *MOE, *FORWARD)["left_out"] == {"triton_kernels": "it needs a GPU"}


def test_the_peer_is_checked_and_its_best_working_layout_counts(capsys, monkeypatch):
    class RightOnlyIfPadded:
        def __init__(self, block, layout):
            self.block, self.factor = block, 1 if layout == "padded" else 2

        def widen(self, x):
            return torch.nn.functional.pad(x, (0, 32))

        def __call__(self, x, logits):
            return self.widen(um.moe(x[:, :-32], *um.route(logits, 4), *self.block) * self.factor)

    monkeypatch.setitem(benchmark._OPTIONAL_PEERS, "triton_kernels", lambda device: "a stand-in")
    monkeypatch.setattr(time_experts, "TritonBlock", RightOnlyIfPadded)
    report = run_json(capsys, *MOE, *FORWARD)
    assert [list(row["triton_kernels"]["layouts"]) for row in report["moe"]] == [["padded"]] * 2
    assert ["plain: wrong answer" in failure for failure in report["failures"]] == [True, True]


def test_humming_is_given_sorted_pairs_and_checked(capsys, monkeypatch):
    def make_layer(q, bias):
        weights = um.dequantize(q, torch.float32)

        def multiply(x, expert_layout, **_):
            parts = zip(x.float().split(expert_layout.diff().tolist()), weights, bias, strict=True)
            return torch.cat([part @ w.T + b for part, w, b in parts]).bfloat16()

        return multiply

    monkeypatch.setitem(benchmark._OPTIONAL_PEERS, "humming", lambda device: "a stand-in")
    monkeypatch.setattr(humming_peer, "make_layer", make_layer)
    monkeypatch.setattr(humming_peer, "_tuning", lambda *_: None)
    report = run_json(capsys, *MOE, *FORWARD, "--peers", "humming")
    assert report["failures"] == []
    assert all(0 < row["humming"]["error"] < 1e-2 for row in report["moe"])


def test_goals_for_experts_count_the_20b_block_evenly_routed():
    def row(m, theirs, shape="20b", routing="even"):
        times = {"unmoat": {"us": 10}, "floor": {"us": 8}, "triton_kernels": {"us": theirs}}
        return {"shape": shape, "routing": routing, "direction": "forward", "m": m, **times}

    rows = [row(1, 16), row(16, 16), row(17, 1), row(1, 1, "120b"), row(1, 1, routing="skewed")]
    verdicts = [(v["value"], v["least"], v["met"]) for v in goals.judge_experts(rows, True)]
    assert verdicts == [(1.6, 1.7, False), (1.6, 1.4, True)]
    assert [(v["value"], v["met"]) for v in goals.judge_experts(rows, False)] == [(0.8, True)]


def test_goals_for_many_tokens_judge_each_format_alone():
    def row(format, m, ours):
        case = {"n": 14336, "k": 4096, "m": m, "format": format, "scales": "plain"}
        return case | {"unmoat": {"us": ours}, "bf16": {"us": 9}, "bitsandbytes": None}

    rows = [row("nf4", 128, 9), row("nf4", 256, 10), row("mxfp4", 128, 12), row("mxfp4", 512, 99)]
    verdicts = goals.judge({"linear": rows, "codecs": [], "host": []}, on_gpu=True)
    assert [(v["value"], v["met"]) for v in verdicts] == [(0.9, True), (0.75, False)]


def test_bench_linear_takes_every_format_in_both_directions(capsys, device):
    formats = ["nf4", "mxfp4", "nvfp4", "mxfp8", "mxfp8_e5m2"]
    options = ["--format", ",".join(formats), "--sections", "linear,backward,codecs"]
    options += ["--layers", "96x160", "--tokens", "3", "--scales", "nested", "--peers", "bf16"]
    report = run_json(capsys, "bench", "linear", *options, "--device", device)
    assert report["failures"] == []
    for section in ("linear", "backward"):
        assert [row["format"] for row in report[section]] == formats
        assert all(row["unmoat"] and row["bf16"] for row in report[section])
        assert report[section][1]["floor"]["bytes"] == 96 * 160 * 17 // 32
    assert [row["format"] for row in report["codecs"] if row["unmoat"]] == formats * 2


def test_bench_gpt_oss_generates_and_trains_beside_the_dequantised_model(capsys, device, installed):
    pytest.importorskip("peft")
    report = run_json(capsys, *GPT_OSS, "--batches", "2", "--device", device)
    assert report["failures"] == []
    rows = {(row["model"], row["section"]): row for row in report["gpt_oss"]}
    assert len(rows) == 6
    assert all(row["tokens_per_second"] > 0 for row in rows.values())
    ours, theirs = rows["unmoat", "lora"], rows["bf16", "lora"]
    assert ours["trained"] == theirs["trained"]
    assert ours["losses"][0] == pytest.approx(theirs["losses"][0], rel=0.02)
    assert theirs["weight_bytes"] - ours["weight_bytes"] == 2 * 8 * 3 * 96 * 96 * (64 - 17) // 32


def test_bench_gpt_oss_never_times_wrong_experts(capsys, monkeypatch, installed):
    monkeypatch.setattr(PackedExperts, "forward", lambda self, x, *routing: x)
    report = run_json(capsys, *GPT_OSS, "--peers", "none", "--device", "cpu", status=1)
    assert report["gpt_oss"] == []
    assert "wrong answer" in report["failures"][0]


@torch.no_grad()
def test_static_decoding_keeps_to_the_sliding_window():
    model = gpt_oss.packed_model("tiny", CPU).float()
    for layer in model.model.layers:  # or attention would hardly count
        layer.self_attn.o_proj.weight *= 30
    prompt = torch.randint(256, (4, 12))
    eager, static = EagerDecoder(model, prompt), StaticDecoder(model, prompt, 8)
    for _ in range(8):
        assert torch.equal(static.tokens, eager.tokens)
        eager.step()
        static.step()


def test_garbage_outlasts_a_capture_even_one_that_fails(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", mock.Mock)
    collecting = []

    def work():
        collecting.append(gc.isenabled())
        raise KeyError

    with pytest.raises(KeyError):
        capture_graph(work)
    assert [*collecting, gc.isenabled()] == [False, True]


@pytest.mark.cuda
def test_an_old_graph_in_a_cycle_does_not_spoil_a_capture():
    x, recorder = torch.zeros(4, device="cuda"), Recorder()
    cycle = [recorder.record(x.clone, x.clone)]
    cycle.append(cycle)

    def work():
        nonlocal cycle
        cycle = None
        x.add_(len([[] for _ in range(1 << 20)]))  # enough to collect every generation

    recorder.record(work, x.clone).replay()
    assert x.tolist() == [1 << 20] * 4
