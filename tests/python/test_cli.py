"""The `unmoat` command. No test here depends on how long anything takes."""

import sys

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import unmoat as um
from checkpoint_support import tiny_tied
from support import HAS_CUDA, relative_error, run_json, run_python, tiny_gpt2, tiny_llama
from unmoat._cli import goals, main, peer
from unmoat._cli.decoding import EagerDecoder, StaticDecoder
from unmoat._cli.llama_decoder import LlamaDecoder
from unmoat.torch import quantize_model

SMALL = ["bench", "linear", "--layers", "256x512", "--tokens", "1,20"]


def error_line(capsys, *argv):
    try:
        status = main(argv)
    except SystemExit as exit:
        status = exit.code
    assert status != 0
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_doctor_tests_every_kernel(capsys, device):
    report = run_json(capsys, "doctor")
    info = next(info for info in report["devices"] if info["device"].startswith(device))
    assert info["self_test"] == "passed"
    assert info["evidence"] in ("run on hardware", "run in the simulator", "only compiled")
    for operation in ("quantize", "dequantize", "linear"):
        assert info["kernels"][operation] == dict.fromkeys(um.kernels(operation, device), "passed")


def test_doctor_needs_no_framework_and_says_why_a_gpu_is_missing():
    script = "import sys; sys.modules['torch'] = None; import unmoat.__main__"
    process = run_python("-c", script, "doctor", env={"CUDA_VISIBLE_DEVICES": ""})
    assert process.returncode == 0, process.stderr
    assert "self-test  passed" in process.stdout
    assert "cuda: unavailable: " in process.stdout
    process = run_python("-c", script, "generate", "model", "--prompt", "a")
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert "pip install" in process.stderr


@pytest.fixture
def wrong_linear(monkeypatch):
    right = um.linear
    monkeypatch.setattr(um, "linear", lambda x, q, kernel: right(x, doubled(q), kernel=kernel))

    def doubled(q):
        is_tensor = torch.is_tensor(q.scales)
        scales = q.scales if is_tensor else q.scales.numpy()
        scales = scales + 1 if q.format == "mxfp4" else scales * 2
        scales = scales if is_tensor else um.to_device(scales, q.scales.device)
        return um.Quantized(q.data, scales, q.shape, q.format)


def test_doctor_fails_on_a_wrong_answer(capsys, wrong_linear):
    cpu = run_json(capsys, "doctor", status=1)["devices"][0]
    assert set(cpu["kernels"]["linear"].values()) == {"failed: wrong answer"}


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


def test_bench_generate(capsys, device):
    report = run_json(
        capsys, "bench", "generate", "--shape", "tiny", "--tokens", "2", "--device", device
    )
    assert report["failures"] == []
    rows = {(row["model"], row["batch"]): row for row in report["generate"]}
    names = {"unmoat", "bf16", "bitsandbytes"} - set(report["left_out"])
    assert set(rows) == {(name, batch) for name in names for batch in (1, 16)}
    assert all(
        row[mode]["tokens_per_second"] > 0 for row in rows.values() for mode in ("eager", "static")
    )
    assert rows["unmoat", 1]["weight_bytes"] < rows["bf16", 1]["weight_bytes"] / 2
    assert set() < set(rows["unmoat", 16]["eager"]["kernels"]) <= set(um.kernels("linear", device))
    if device == "cuda":
        assert rows["unmoat", 16]["static"]["same_tokens_as_uncaptured"]


@torch.no_grad()
def test_the_static_decoder_writes_what_the_eager_one_does(device):
    model, prompt = (
        quantize_model(tiny_llama().to(device)),
        torch.randint(32, (3, 5), device=device),
    )
    eager, static = EagerDecoder(model, prompt), StaticDecoder(model, prompt, 8)
    for _ in range(8):
        eager.step()
        static.step()
        assert torch.equal(static.tokens, eager.tokens)


@torch.no_grad()
def test_a_static_step_never_reads_the_device():
    """As a graph requires. Reading a meta tensor raises."""
    model = quantize_model(tiny_llama()).to("meta")
    decoder = StaticDecoder(model, torch.zeros(3, 5, dtype=torch.long, device="meta"), 1)
    decoder.step()
    assert decoder.tokens.shape == (3, 1)


@torch.no_grad()
@pytest.mark.parametrize("weights", ["dense", "plain", "nested", "partly"])
@pytest.mark.parametrize("family", ["Llama", "Qwen2"])
def test_the_llama_decoder_gives_the_logits_of_transformers(device, family, weights):
    model = tiny_tied(family, num_attention_heads=4, num_key_value_heads=2).to(device)
    for name, parameter in model.named_parameters():
        if name.endswith(("bias", "norm.weight")):
            parameter.normal_()
    if weights != "dense":
        quantize_model(model, nested=weights == "nested", skip=["k_proj"] * (weights == "partly"))
    prompt = torch.randint(32, (3, 5), device=device)
    assert LlamaDecoder.takes(model)
    eager, joined = EagerDecoder(model, prompt), LlamaDecoder(model, prompt, 8)
    for _ in range(8):
        assert torch.equal(joined.tokens, eager.tokens)
        assert relative_error(joined.logits(joined.tokens), eager.step()) < 1e-5
        joined.step()


@pytest.mark.parametrize("ends", [False, True])
def test_a_llama_writes_the_same_text_on_either_decoder(capsys, monkeypatch, device, folder, ends):
    def text():
        assert (
            main(["generate", folder, "--prompt", "w3", "--tokens", "6", "--device", device]) == 0
        )
        return capsys.readouterr().out.split()

    model = tiny_llama()
    model.generation_config.eos_token_id = list(range(32)) if ends else None
    model.save_pretrained(folder)
    joined = text()
    monkeypatch.setattr(LlamaDecoder, "takes", lambda model: False)
    assert joined == text()
    assert len(joined) == (2 if ends else 7)


def test_bench_linear_checks_and_times_pytorch_int4(capsys, device):
    arguments = "--layers", "64x256", "--tokens", "1,3", "--sections", "linear", "--peers", "int4"
    report = run_json(capsys, "bench", "linear", "--device", device, *arguments)
    assert report["failures"] == []
    assert all(row["int4"]["error"] < 0.01 for row in report["linear"])


@pytest.fixture
def folder(tmp_path):
    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(32)}, unk_token="w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(tmp_path)
    tiny_gpt2().save_pretrained(tmp_path)
    return str(tmp_path)


@pytest.mark.parametrize("packed", [False, True], ids=["dense", "packed"])
def test_generate_writes_text_and_compares(capsys, device, folder, packed):
    if packed:
        quantize_model(tiny_gpt2()).save_pretrained(folder)
    assert main(["generate", folder, "--prompt", "w3 w4", "--compare", "--device", device]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("w3 w4 w")
    assert any(line.startswith("kernel: ") and line.endswith("for decoding") for line in lines)
    (ours, our_memory, _), (theirs, their_memory, _) = (line.split() for line in lines[-2:])
    assert (ours, theirs) == ("4-bit", "bf16")
    assert float(our_memory) < float(their_memory)


def test_an_error_is_one_line(capsys, folder, tmp_path_factory):
    empty = str(tmp_path_factory.mktemp("empty"))
    capsys.readouterr()
    assert "COMMAND" in error_line(capsys)
    assert f"cannot open {empty}" in error_line(capsys, "generate", empty, "--prompt", "a")
    assert "empty" in error_line(capsys, "generate", folder, "--prompt", "")
    assert "40 tokens" in error_line(capsys, "generate", folder, "--prompt", "w1 " * 40)
    assert "'12' is not a shape" in error_line(capsys, "bench", "linear", "--layers", "12")
    assert "positive" in error_line(capsys, "bench", "linear", "--tokens", "0")
    assert "nonesuch" in error_line(capsys, *SMALL, "--kernel", "nonesuch")
    assert "'tpu'" in error_line(capsys, *SMALL, "--device", "tpu")
    if not HAS_CUDA:
        assert "cuda" in error_line(capsys, *SMALL, "--device", "cuda").lower()
