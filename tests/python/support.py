"""What the tests share: golden data, and the rules for comparing results."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import unmoat as um
from unmoat._cli import main
from unmoat.torch import Linear4bit

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("UNMOAT_TEST_DATA") or ROOT.parent / "shared")
HAS_CUDA = torch.cuda.is_available()

TOLERANCE = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 5e-3}
each_dtype = pytest.mark.parametrize("dtype", list(TOLERANCE), ids=["f32", "f16", "bf16"])
each_nesting = pytest.mark.parametrize("nested", [False, True], ids=["plain", "nested"])

NF4 = [
    *(-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
]
FP4 = [sign * value / 12 for sign in (1.0, -1.0) for value in (0, 0.0625, 8, 12, 4, 6, 2, 3)]
RAMP_BYTES = list(bytes.fromhex("0123456789abcdef"))


def golden_path(name):
    path = DATA / "reference" / name
    if not path.exists():
        pytest.skip(f"{path} is absent; set UNMOAT_TEST_DATA")
    return path


@functools.cache
def golden(name):
    return load_file(golden_path(f"{name}.safetensors"))


def same_bits(a, b):
    """Any NaN equals any NaN."""
    a, b = a.detach().cpu().flatten(), b.detach().cpu().flatten()
    if a.dtype != b.dtype or a.shape != b.shape:
        return False
    bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[a.itemsize]
    return bool(((a.view(bits) == b.view(bits)) | (a.isnan() & b.isnan())).all())


def stored_bytes(state):
    """For comparing state dicts exactly, even where codes look like NaNs."""
    return {
        key: (value.dtype, value.shape, value.cpu().flatten().view(torch.uint8).numpy().tobytes())
        for key, value in state.items()
    }


def relative_error(result, expected):
    assert result.shape == expected.shape
    result, expected = result.detach().cpu().double(), expected.detach().cpu().double()
    return float((result - expected).norm() / expected.norm())


def decoded(q):
    return um.dequantize(q, torch.float32).cpu().double()


def exact_linear(x, q, bias=None):
    y = x.detach().cpu().double() @ decoded(q).T
    return y if bias is None else y + bias.detach().cpu().double()


def on_each_kernel(operation, device, call):
    """The results of `call(kernel)`, by name, for the kernels that take it."""
    results = {}
    for kernel in um.kernels(operation, device):
        try:
            results[kernel] = call(kernel)
        except um.UnsupportedError:
            continue
        assert um.last_kernel() == kernel
    assert results
    return results


def make_layer(k, n, device, dtype=torch.bfloat16, **options):
    return Linear4bit(k, n, **{"quant_type": "nf4", **options}).to(dtype).to(device)


def run_json(capsys, *argv, status=0):
    code = main([*argv, "--json"])
    output = capsys.readouterr()
    assert code == status, output.err
    return json.loads(output.out)


def run_python(*arguments, env=None):
    """A fresh interpreter that imports the same unmoat."""
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, "PYTHONPATH": path, **(env or {})},
    )


def output_of(*arguments, env=None):
    process = run_python(*arguments, env=env)
    assert process.returncode == 0, process.stderr
    return process.stdout


def tiny_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=32, num_hidden_layers=2, initializer_range=0.1, **sizes)
    return LlamaForCausalLM(config).eval()


def tiny_gpt2():
    """It has Conv1D layers, biases and a tied head."""
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"n_embd": 64, "n_layer": 2, "n_head": 2, "n_positions": 32}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32, bos_token_id=0, eos_token_id=0, **sizes))
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(std=0.1)
    return model.eval()
