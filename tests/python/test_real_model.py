"""SmolLM2 beside bitsandbytes.

perplexity.txt is in the public domain: the Gettysburg Address, and the openings of the Declaration
of Independence, Alice's Adventures in Wonderland, Moby-Dick and A Tale of Two Cities. It must be
this long: on 300 tokens, bf16 rounding alone moves perplexity by 1%.
"""

from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

import unmoat.torch
from support import ROOT, run_python
from unmoat._cli import main

pytestmark = pytest.mark.hub

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def folder():
    """Uses the cache that `make run` fills; tests download nothing."""
    try:
        found = snapshot_download(NAME, local_files_only=True, allow_patterns=["model.safetensors"])
    except OSError:
        found = None
    if not found or not (Path(found) / "model.safetensors").exists():
        pytest.skip(f"{NAME} is not in the hub cache; `make run` downloads it")
    return found


@torch.no_grad()
def perplexity(model, ids):
    return model(ids, labels=ids).loss.exp().item()


def test_perplexity_is_within_one_percent_of_bitsandbytes(folder, device):
    pytest.importorskip("bitsandbytes")
    text = (Path(__file__).parent / "perplexity.txt").read_text()
    ids = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids.to(device)
    config = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=torch.bfloat16
    )
    stock = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, quantization_config=config, device_map={"": device}
    )
    assert type(stock.model.layers[0].mlp.up_proj).__module__.startswith("bitsandbytes")
    ours, theirs = perplexity(unmoat.torch.load(folder, device), ids), perplexity(stock, ids)
    print(f"perplexity on {ids.numel()} tokens: unmoat {ours:.4f}, bitsandbytes {theirs:.4f}")
    assert ours == pytest.approx(theirs, rel=0.01)


def test_it_answers_a_question(folder, device, capsys):
    prompt = "What is the capital of France?"
    assert main(["generate", folder, "--prompt", prompt, "--tokens", "12", "--device", device]) == 0
    assert "Paris" in capsys.readouterr().out


def test_the_qlora_example_learns_through_the_plug_in(folder, tmp_path):
    script = (
        "import runpy, sys; sys.argv = sys.argv[1:]; runpy.run_path(sys.argv[0]); "
        "from unmoat._bitsandbytes import calls; print(*calls)"
    )
    example = ROOT / "examples/qlora_plugin.py"
    process = run_python("-c", script, example, tmp_path, folder, env={"UNMOAT_BITSANDBYTES": "1"})
    assert process.returncode == 0, process.stderr
    *_, answer, served = process.stdout.splitlines()
    assert answer == "Answer: A moat full of sleepy otters."
    assert {"matmul_4bit", "optimizer_update_8bit_blockwise"} <= set(served.split())
