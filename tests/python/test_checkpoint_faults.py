"""Bad checkpoints get one line that names the cause, and nothing is lost or left behind."""

import json
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file, save_file

from checkpoint_support import opened, refusal, run, saved
from support import run_python
from unmoat._checkpoints.staging import staged

KEY, INDEX = "model.layers.1.mlp.up_proj.weight", "model.safetensors.index.json"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("originals")
    run("quantize", saved(root / "dense", max_shard_size="100KB"), root / "packed", "--nested")
    return root


@pytest.fixture
def dense(originals, tmp_path):
    return shutil.copytree(originals / "dense", tmp_path / "source")


@pytest.fixture
def packed(originals, tmp_path):
    return shutil.copytree(originals / "packed", tmp_path / "source")


def shard(folder, key=KEY):
    return folder / json.loads((folder / INDEX).read_text())["weight_map"][key]


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def put(folder, key, change, file=None):
    """Changes a tensor, or with None removes it, and keeps the index true."""
    file = file or shard(folder, key)
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    places = json.loads((folder / INDEX).read_text())["weight_map"]
    if change:
        tensors[key], places[key] = change(tensors.get(key)), file.name
    else:
        del tensors[key], places[key]
    save_file(tensors, file)
    edit_json(folder / INDEX, weight_map=places)


def point(folder, key, name):
    places = json.loads((folder / INDEX).read_text())["weight_map"]
    edit_json(folder / INDEX, weight_map=places | {key: name})


def only(folder, name, data):
    for file in folder.glob("model*"):
        file.unlink()
    (folder / name).write_bytes(data)


def poisoned(value):
    return lambda tensor: tensor.index_fill(0, torch.tensor(1), value)


def said_to_be(method):
    return lambda f: edit_json(f / "config.json", quantization_config={"quant_method": method})


DENSE_FAULTS = [
    (lambda f: shard(f).write_bytes(shard(f).read_bytes()[:-9]), "safetensors: it is truncated"),
    (lambda f: shard(f).write_bytes(b""), "safetensors: it is truncated"),
    (lambda f: shard(f).unlink(), "safetensors, the shard with "),
    (lambda f: (f / INDEX).unlink(), f"has shards, but no {INDEX}"),
    (lambda f: (f / INDEX).write_text("{}"), "has no weight_map"),
    (lambda f: point(f, KEY, f"../source/{shard(f).name}"), "outside the folder"),
    (lambda f: point(f, KEY, str(shard(f))), "outside the folder"),
    (lambda f: point(f, "ghost", shard(f).name), "lacks ghost"),
    (lambda f: point(f, KEY, shard(f, "model.embed_tokens.weight").name), "does not list it"),
    (lambda f: (f / "config.json").write_text("{"), "config.json is not JSON"),
    (lambda f: edit_json(f / "config.json", hidden_size="wide"), "does not describe a model"),
    (lambda f: put(f, KEY, None), f"lacks {KEY}"),
    (lambda f: put(f, "model.layers.1.input_layernorm.weight", None), "lacks model.layers.1.input"),
    (lambda f: put(f, KEY, lambda t: t[1:]), f"{KEY}: it has shape [127, 64]"),
    (lambda f: put(f, KEY, poisoned(torch.nan)), f"{KEY}: the weight holds a NaN"),
    (lambda f: put(f, KEY, lambda t: t.double()), f"{KEY}: the dtype of w is float64"),
    (lambda f: put(f, "lm_head.weight", poisoned(-torch.inf)), "lm_head.weight: it holds a NaN"),
    (lambda f: put(f, "a.qweight", lambda _: torch.ones(1), shard(f)), "GPTQ or AWQ"),
    (said_to_be("gptq"), "by GPTQ"),
    (said_to_be("awq"), "by AWQ"),
    (lambda f: only(f, "model.gguf", b"GGUF\3\0\0\0" * 9), "model.gguf: it is GGUF"),
    (lambda f: only(f, "pytorch_model.bin", b"PK\3\4" * 9), "pytorch_model.bin: it is a pickle"),
    (lambda f: only(f, "model.safetensors", b"version https://git-lfs.github"), "LFS pointer"),
    (lambda f: only(f, "notes.txt", b""), "has no model.safetensors"),
    (lambda f: (f / "tokenizer.json").symlink_to("gone"), "tokenizer.json: No such file"),
    (shutil.rmtree, "there is no file or folder"),
]
PACKED_FAULTS = [
    (lambda f: put(f, KEY, None), f"{KEY} is missing"),
    (lambda f: put(f, f"{KEY}.absmax", None), f"{KEY}.absmax is missing"),
    (lambda f: put(f, f"{KEY}.nested_absmax", None), f"{KEY}.nested_absmax is missing"),
    (lambda f: put(f, f"{KEY}.absmax", lambda t: t[1:]), f"{KEY}: its codes, scales and shape"),
    (lambda f: put(f, f"{KEY}.quant_map", torch.neg), f"{KEY}: weight.quant_map is not the table"),
    (lambda f: put(f, f"{KEY}.quant_state.bitsandbytes__nf4", lambda t: t[1:]), "not a JSON"),
    (lambda f: put(f, f"{KEY}.nested_absmax", lambda t: t / 0), f"{KEY}: it holds a NaN"),
]


@pytest.mark.parametrize(("damage", "cause"), DENSE_FAULTS, ids=[c for _, c in DENSE_FAULTS])
def test_quantize_refuses(dense, tmp_path, capsys, damage, cause):
    damage(dense)
    line = refusal(capsys, "quantize", dense, tmp_path / "out")
    assert cause in line
    assert str(dense) in line
    assert set(tmp_path.iterdir()) <= {dense}


@pytest.mark.parametrize(("damage", "cause"), PACKED_FAULTS, ids=[c for _, c in PACKED_FAULTS])
def test_dequantize_refuses(packed, tmp_path, capsys, damage, cause):
    damage(packed)
    assert cause in refusal(capsys, "dequantize", packed, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [packed]


@pytest.mark.parametrize(
    ("leaf", "change", "cause"),
    [
        ("SCB", None, "up_proj.SCB is missing"),
        ("SCB", lambda t: t[1:], "does not fit an SCB"),
        ("weight_format", lambda t: t + 2, "weight_format is not 0"),
    ],
)
def test_damaged_int8_is_refused(dense, tmp_path, capsys, leaf, change, cause):
    run("quantize", dense, tmp_path / "int8", "--format", "int8")
    put(tmp_path / "int8", KEY.replace("weight", leaf), change)
    assert cause in refusal(capsys, "inspect", tmp_path / "int8")


def test_requests_that_do_not_fit_the_source(originals, packed, tmp_path, capsys):
    dense, out = originals / "dense", tmp_path / "out"
    assert "already quantised, as nf4" in refusal(capsys, "quantize", packed, out)
    assert "is not quantised" in refusal(capsys, "dequantize", dense, out)
    assert "block=48" in refusal(capsys, "quantize", dense, out, "--block", "48")
    assert "--skip typo" in refusal(capsys, "quantize", dense, out, "--skip", "typo")
    assert "is a llama" in refusal(capsys, "quantize", dense, out, "--format", "mxfp4")
    gpt2 = saved(tmp_path / "gpt2", "gpt2")
    assert "write a folder" in refusal(capsys, "quantize", gpt2, tmp_path / "out.safetensors")
    other = saved(tmp_path / "other", "tied")
    assert "its shape is" in refusal(capsys, "inspect", packed, "--against", other)
    put(packed, "lm_head.weight", poisoned(1e5))
    assert "range of float16" in refusal(capsys, "dequantize", packed, out, "--dtype", "float16")
    assert not out.exists()


def test_nothing_is_overwritten(dense, tmp_path, capsys):
    file = tmp_path / "mine.safetensors"
    file.write_text("mine")
    for taken in (dense, file):
        assert "exists" in refusal(capsys, "quantize", dense, taken)
    (tmp_path / "empty").mkdir()
    run("quantize", dense, tmp_path / "empty")

    def write_while_it_appears(destination, rival):
        with staged(destination) as stage:
            assert "another run" in refusal(capsys, "quantize", dense, destination)
            (stage / destination.name).write_text("ours")
            rival.parent.mkdir(exist_ok=True)
            rival.write_text("mine")

    for name, rival in (("late", "late/file"), ("late.safetensors", "late.safetensors")):
        with pytest.raises(OSError, match="cannot write"):
            write_while_it_appears(tmp_path / name, tmp_path / rival)
        assert file.read_text() == (tmp_path / rival).read_text() == "mine"
    assert not list(tmp_path.glob(".*"))


_FULL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
_SIGNAL = "import os; os.posix_fadvise = lambda *_: os.kill(os.getpid(), {})"


def test_a_write_that_fails_leaves_nothing(dense, tmp_path):
    process = run_python(
        "-Bc", f"{_FULL}; import unmoat.__main__", "quantize", dense, tmp_path / "a"
    )
    assert process.stderr == f"unmoat: cannot write {tmp_path / 'a'}: File too large\n"
    assert (process.returncode, list(tmp_path.iterdir())) == (1, [dense])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_no_destination_and_can_be_repeated(dense, tmp_path, number):
    script, out = f"{_SIGNAL.format(int(number))}; import unmoat.__main__", tmp_path / "out"
    assert run_python("-c", script, "quantize", dense, out).returncode in (-number, 128 + number)
    assert not out.exists()
    assert len(list(tmp_path.glob(".*"))) == (number == signal.SIGKILL)
    run("quantize", dense, out)
    assert set(tmp_path.iterdir()) == {dense, out}
    assert opened(out).is_quantized
