"""`unmoat quantize`, `dequantize` and `inspect`, beside transformers with bitsandbytes."""

import sys
from ctypes import c_longlong
from functools import partial

import pytest
import torch
from bitsandbytes.cextension import lib
from safetensors.torch import load_file, save_file
from transformers import BitsAndBytesConfig

import unmoat as um
import unmoat.torch
from checkpoint_support import all_tensors, opened, outputs, run, saved, tiny_tied
from model_support import read_config, stock_gpt_oss, write_gpt_oss
from support import output_of, relative_error, run_json, run_python, stored_bytes, tiny_llama
from unmoat._checkpoints.layout import LLAMA_LIKE, llama_layout
from unmoat._checkpoints.reading import open_checkpoint
from unmoat._checkpoints.skeleton import trace_layout
from unmoat._checkpoints.weights import find_weights

CASES = [
    ("llama", "nf4", False),
    ("llama", "fp4", True),
    ("tied", "nf4", True),
    ("gpt2", "nf4", False),
    ("t5", "nf4", False),
    ("qwen3_moe", "nf4", False),
]


@pytest.fixture(autouse=True)
def _unpacked_oracle(monkeypatch):
    """With AVX512-BF16, bitsandbytes would repack its weights and round their scales."""
    monkeypatch.setattr("bitsandbytes.nn.modules.has_avx512bf16", lambda: False)


@pytest.fixture(autouse=True)
def _oracle_of_one_row(monkeypatch):
    """With AVX-512, bitsandbytes decodes wrongly where blocks cross rows, as they do in "tied"."""

    def as_one_row(decode, codes, scales, out, block, rows, columns):
        decode(codes, scales, out, block, c_longlong(1), c_longlong(rows.value * columns.value))

    for format in ("nf4", "fp4"):
        for dtype in ("fp32", "fp16", "bf16"):
            name = f"cdequantize_blockwise_cpu_{format}_{dtype}"
            monkeypatch.setattr(lib, name, partial(as_one_row, getattr(lib, name)))


def by_bitsandbytes(folder, format, nested=False, **options):
    config = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type=format, bnb_4bit_use_double_quant=nested, **options
    )
    return opened(folder, quantization_config=config)


@pytest.mark.parametrize(("name", "format", "nested"), CASES)
def test_bitsandbytes_loads_what_we_write(tmp_path, name, format, nested):
    dense = saved(tmp_path / "dense", name, max_shard_size="60KB")
    run("quantize", dense, tmp_path / "ours", "--format", format, *["--nested"] * nested)
    theirs = by_bitsandbytes(dense, format, nested)
    theirs.save_pretrained(tmp_path / "theirs")
    layouts = [
        {k: (t.dtype, "state" in k or t.shape) for k, t in all_tensors(tmp_path / each).items()}
        for each in ("ours", "theirs")
    ]
    assert layouts[0] == layouts[1]
    configs = [read_config(tmp_path / each)["quantization_config"] for each in ("ours", "theirs")]
    assert configs[0] == {field: configs[1][field] for field in configs[0]}

    # bitsandbytes' CPU encoder is not quite its CUDA one, which is ours.
    expected = unmoat.torch.quantize_model(opened(dense), format, nested=nested, skip=["experts"])
    assert relative_error(outputs(opened(tmp_path / "ours")), outputs(expected)) <= 1e-5


@pytest.mark.parametrize(("name", "format", "nested"), CASES)
def test_we_decode_what_bitsandbytes_writes(tmp_path, name, format, nested):
    storage = torch.bfloat16 if nested else torch.uint8
    dense = saved(tmp_path / "dense", name)
    theirs = by_bitsandbytes(dense, format, nested, bnb_4bit_quant_storage=storage)
    theirs.save_pretrained(tmp_path / "packed", max_shard_size="10KB")
    run("dequantize", tmp_path / "packed", tmp_path / "decoded")
    assert "quantization_config" not in read_config(tmp_path / "decoded")
    assert relative_error(outputs(opened(tmp_path / "decoded")), outputs(theirs)) <= 1e-5


@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_int8_interchanges(tmp_path, name):
    dense = saved(tmp_path / "dense", name)
    run("quantize", dense, tmp_path / "ours", "--format", "int8")
    theirs = opened(dense, quantization_config=BitsAndBytesConfig(load_in_8bit=True))
    theirs.save_pretrained(tmp_path / "theirs")
    # bitsandbytes' CPU encoder rounds a few codes the other way from its CUDA one, and ours.
    tensors = [all_tensors(tmp_path / each) for each in ("ours", "theirs")]
    assert tensors[0].keys() == tensors[1].keys()
    for key, tensor in tensors[0].items():
        torch.testing.assert_close(tensor, tensors[1][key], rtol=0, atol=tensor.dtype == torch.int8)
    loaded = opened(tmp_path / "ours")
    assert loaded.is_loaded_in_8bit
    assert stored_bytes(loaded.state_dict()).items() >= stored_bytes(tensors[0]).items()

    run("dequantize", tmp_path / "theirs", tmp_path / "decoded")
    decoded = all_tensors(tmp_path / "decoded")
    assert decoded.keys() == all_tensors(dense).keys()
    for key in (key for key, tensor in tensors[1].items() if tensor.dtype == torch.int8):
        expected = tensors[1][key] * tensors[1][key.replace("weight", "SCB")][:, None] / 127
        torch.testing.assert_close(decoded[key], expected.T if name == "gpt2" else expected)


def test_blocks_skips_and_other_files(tmp_path):
    dense = saved(tmp_path / "modèle dense", dtype=torch.bfloat16)
    for name in ("config.json", "generation_config.json"):
        text = (dense / name).read_text().replace("\n", "\r\n")
        (dense / name).write_bytes(text.encode("utf-8-sig"))
    for name in ("tokenizer.model", "pytorch_model.bin"):
        (dense / name).write_bytes(b"\x80\x02")
    packed = tmp_path / "new folder" / "quantifié"
    run("quantize", dense, packed, "--block", "128", "--skip", "layers.0,o_proj")
    files = {"config.json", "generation_config.json", "model.safetensors", "tokenizer.model"}
    assert {file.name for file in packed.iterdir()} == files
    model = opened(packed)
    blocks = {n: p.quant_state.blocksize for n, p in model.named_parameters() if p.itemsize == 1}
    assert list(blocks.values()) == [128] * 6
    assert not any("layers.0" in name or "o_proj" in name for name in blocks)


def test_keys_without_the_base_prefix(tmp_path, capsys):
    """As the released GPT-2 has them."""
    dense = saved(tmp_path / "dense", "gpt2")
    run("quantize", dense, tmp_path / "long")
    tensors = {k.removeprefix("transformer."): t.clone() for k, t in all_tensors(dense).items()}
    save_file(tensors, dense / "model.safetensors")
    run("quantize", dense / "model.safetensors", tmp_path / "short")
    assert torch.equal(outputs(opened(tmp_path / "short")), outputs(opened(tmp_path / "long")))
    capsys.readouterr()
    report = run_json(capsys, "inspect", str(tmp_path / "long"), "--against", str(dense))
    assert 0.08 < report["total"]["error"] < 0.1


def test_a_lone_file_with_odd_sizes(tmp_path):
    tensors = {
        "a.weight": torch.randn(7, 33).half(),
        "a.bias": torch.randn(7).half(),
        "embed.weight": torch.randn(5, 3),
        "mask": torch.tensor([-torch.inf, 0, 0]),
        "flags": torch.tensor([True, False, True]),
        "step": torch.tensor(3),
        "nothing": torch.empty(0, 4),
    }
    paths = [tmp_path / f"{name}.safetensors" for name in ("dense", "packed", "decoded")]
    save_file(tensors, paths[0])
    run("quantize", paths[0], paths[1], "--nested")
    run("dequantize", paths[1], paths[2])
    tensors["a.weight"] = um.dequantize(um.quantize(tensors["a.weight"], nested=True))
    torch.testing.assert_close(load_file(paths[2]), tensors, rtol=0, atol=0)
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_gpt_oss_goes_to_mxfp4_and_back(tmp_path):
    released = write_gpt_oss(tmp_path / "released", architectures=["GptOssForCausalLM"])
    run("dequantize", released, tmp_path / "dense")
    run("quantize", tmp_path / "dense", tmp_path / "packed")
    expected = outputs(stock_gpt_oss(released, "cpu"))
    dense = opened(tmp_path / "dense", experts_implementation="eager").float()
    assert torch.equal(outputs(dense), expected)
    assert torch.equal(outputs(stock_gpt_oss(tmp_path / "packed", "cpu")), expected)
    assert all_tensors(tmp_path / "packed").keys() == all_tensors(released).keys()


@pytest.mark.parametrize("name", ["qwen3_moe", "gpt_oss"])
def test_our_own_packed_experts_decode(tmp_path, capsys, name):
    dense = saved(tmp_path / "dense", name)
    model = unmoat.torch.quantize_model(opened(dense), "nf4", nested=True)
    model.save_pretrained(tmp_path / "packed")
    run("dequantize", tmp_path / "packed", tmp_path / "decoded")
    assert relative_error(outputs(opened(tmp_path / "decoded")), outputs(model)) <= 1e-5
    capsys.readouterr()
    report = run_json(capsys, "inspect", str(tmp_path / "packed"), "--against", str(dense))
    assert 0.08 < report["total"]["error"] < 0.1


def test_inspect(tmp_path, capsys):
    dense, packed = saved(tmp_path / "dense"), tmp_path / "packed"
    run("quantize", dense, packed)
    capsys.readouterr()
    report = run_json(capsys, "inspect", str(packed), "--against", str(dense))
    rows, key = {row["name"]: row for row in report["tensors"]}, "model.layers.1.mlp.up_proj.weight"
    w = all_tensors(dense)[key]
    assert (rows[key]["format"], rows[key]["block"], rows[key]["shape"]) == ("nf4", 64, [128, 64])
    assert rows[key]["error"] == pytest.approx(relative_error(um.dequantize(um.quantize(w)), w))
    assert (rows["lm_head.weight"]["format"], rows["lm_head.weight"]["error"]) == ("float32", 0)
    assert report["total"]["weights"] == tiny_llama().num_parameters()
    assert report["total"]["bytes"] == sum(t.nbytes for t in all_tensors(packed).values())
    run("inspect", packed)
    line = next(line for line in capsys.readouterr().out.splitlines() if line.startswith(key))
    assert line.split()[1:4] == ["nf4/64", "128x64", f"{rows[key]['bytes']:,}"]


@pytest.mark.parametrize(
    "family", ["Llama", "Mistral", "Qwen2", "Qwen3", "Gemma", "Gemma2", "Gemma3Text"]
)
def test_the_short_cut_for_llamas_agrees_with_transformers(tmp_path, family):
    model = tiny_tied(family)
    model.save_pretrained(tmp_path)
    checkpoint = open_checkpoint(str(tmp_path))
    weights = find_weights(checkpoint)
    short, long = llama_layout(checkpoint.config, weights), trace_layout(checkpoint, weights)
    for field in ("linear", "prefix", "transposed", "wide", "vocabulary", "ties", "unfit"):
        assert getattr(short, field) == getattr(long, field)
    assert LLAMA_LIKE[model.config.model_type] == type(model.config)().tie_word_embeddings


_PEAK = """
import sys
sys.modules["torch"] = None
from unmoat._cli import main
for source in sys.argv[1:]:
    assert main(["quantize", source, source + "-packed"]) == 0
    print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def test_memory_does_not_grow_with_the_model_and_llamas_need_no_pytorch(tmp_path):
    small, large = saved(tmp_path / "small"), tmp_path / "large.safetensors"
    save_file({f"{n}.weight": torch.ones(1024, 1024) for n in range(48)}, large)
    lines = output_of("-c", _PEAK, small, large).splitlines()
    before, after = (int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))
    assert after - before < 3 * 4 * 2**20


def test_a_hub_name_in_a_fresh_process(tmp_path):
    repository, commit = tmp_path / "models--team--tiny", "0" * 40
    saved(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    env = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert "lm_head.weight" in output_of("-m", "unmoat", "inspect", "team/tiny", env=env)
    process = run_python("-m", "unmoat", "inspect", "team/absent", env=env)
    (line,) = process.stderr.splitlines()
    assert "team/absent is not a file or folder, nor found on the hub" in line


def test_progress_shows_only_on_a_terminal(tmp_path, capsys, monkeypatch):
    dense = saved(tmp_path / "dense")
    capsys.readouterr()
    run("quantize", dense, tmp_path / "quiet")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run("quantize", dense, tmp_path / "shown")
    assert "0%|" in capsys.readouterr().err
