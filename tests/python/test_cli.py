"""The `unmoat` command. No test here depends on how long anything takes."""

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import unmoat as um
from checkpoint_support import tiny_tied
from support import HAS_CUDA, relative_error, run_json, tiny_gpt2, tiny_llama
from unmoat._cli import main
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
