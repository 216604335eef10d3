"""The manual's samples run as they stand, its links lead somewhere, and its index is whole.

Samples are given the names that they take for granted, and small local models for those of the hub.
"""

import contextlib
import importlib
import re
import shlex
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
import transformers
from tokenizers import Tokenizer, models

import unmoat as um
import unmoat.cupy
from checkpoint_support import run, saved
from cupy_stand_in import stand_in
from model_support import IDS, write_gpt_oss
from support import HAS_CUDA, ROOT, run_python, tiny_llama
from surface import MODULES
from unmoat._cli.comm.processes import free_port

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LLAMA, GPT_OSS = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai/gpt-oss-20b"


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def _local_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(LLAMA)
    words = Tokenizer(models.WordLevel({f"w{i}": i for i in range(32)}, unk_token="w0"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(GPT_OSS)
    write_gpt_oss(tmp_path / GPT_OSS)
    scipy.io.mmwrite("494_bus.mtx", scipy.sparse.eye_array(128))


def _given():
    x = np.ones(128, np.float32)
    matrix = scipy.sparse.eye_array(128, format="csr")
    return {
        **{
            name: getattr(transformers, name)
            for name in ("AutoModelForCausalLM", "BitsAndBytesConfig")
        },
        **{"torch": torch, "transformers": transformers, "um": um},
        **{"x": x, "b": x, "bias": x[:32], "w": np.ones((32, 128), np.float32)},
        **{"a": x.astype(np.int8), "state": torch.nn.Linear(4096, 4096).state_dict()},
        **{"model": tiny_llama(), "name": LLAMA, "folder": "saved"},
        **{"scipy_matrix": matrix, "cupy_matrix": matrix},
        "dataset": [{"input_ids": ids, "labels": ids} for ids in IDS],
    }


@pytest.mark.usefixtures("_local_files", "installed")
@pytest.mark.filterwarnings("ignore:.*pin_memory")
@pytest.mark.parametrize("page", [p for p in PAGES if samples(p, "python")], ids=lambda p: p.name)
def test_the_python_samples_run(page, monkeypatch):
    for name in ("UNMOAT_PORT", "CUPYX_DISTRIBUTED_PORT"):
        monkeypatch.setenv(name, str(free_port()))
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    names, needs_cupy = _given(), "cupy" in "".join(samples(page, "python"))
    with stand_in("14.2.0") if needs_cupy and not HAS_CUDA else contextlib.nullcontext():
        for sample in samples(page, "python"):
            exec(sample if HAS_CUDA else re.sub('"cuda(:0)?"', '"cpu"', sample), names)
        unmoat.cupy.uninstall()
    assert names.keys() > _given().keys()


@pytest.mark.usefixtures("_local_files")
def test_the_checkpoint_commands_run():
    import peft

    config = peft.LoraConfig(target_modules=["q_proj"])
    peft.get_peft_model(tiny_llama(), config).save_pretrained("adapter")
    (commands,) = samples(ROOT / "docs/checkpoints.md", "sh")
    for command in commands.splitlines():
        run(*shlex.split(command)[1:])
    assert transformers.AutoModelForCausalLM.from_pretrained("smol-tuned").num_parameters()


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in _anchors(target), f"{path}#{anchor}"


def test_the_reference_names_all_that_is_public():
    listed = set(re.findall(r"\w+", (ROOT / "docs/api.md").read_text()))
    headers = "".join(path.read_text() for path in (ROOT / "include/unmoat").glob("*.h"))
    public = re.findall(r"^UM_API [^(;]*\b(um_\w+)\(", headers, re.MULTILINE)
    public += [name for m in MODULES for name in importlib.import_module(f"unmoat{m}").__all__]
    # The reference gives these prefixes and suffixes once.
    stems = {re.sub(r"^Paged|(_plan|8bit|32bit)$", "", name) for name in set(public) - listed}
    assert {name for name in stems if not name.endswith("_kernel_name")} - listed == set()


def test_the_chart_is_that_of_the_stored_results():
    drawn = run_python(ROOT / "bench/chart.py", ROOT / "bench/linear_h200.json")
    assert drawn.stdout == (ROOT / "docs/linear.svg").read_text(), drawn.stderr
