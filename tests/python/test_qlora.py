"""QLoRA through peft and Trainer with no bitsandbytes, beside the same script with it."""

import copy

import peft
import pytest
import torch
from transformers import BitsAndBytesConfig

import qlora_run
import unmoat.torch
from checkpoint_support import MODELS, opened, outputs, run, saved
from model_support import read_config
from support import HAS_CUDA, output_of, relative_error

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

EXPERTS = {"target_modules": ["q_proj"], "target_parameters": ["gate_up_proj", "down_proj"]}
# The model, its format, and the script's options.
JOBS = {
    "lora": ("llama", "nf4", {"optim": "adamw_8bit", "target_modules": "all-linear"}),
    "dora": ("gpt2", "nf4", {"optim": "adamw_torch", "use_dora": True}),
    "experts": ("gpt_oss", "mxfp4", {"optim": "paged_adamw_8bit", **EXPERTS}),
}


@pytest.fixture(
    scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)][: 1 + HAS_CUDA]
)
def runs(request, tmp_path_factory):
    """The folder that all the jobs have written to, in one process; and their options."""
    root, jobs = tmp_path_factory.mktemp("qlora"), {}
    torch.manual_seed(0)
    for name, (model, format, options) in JOBS.items():
        dense = saved(root / name / "dense", model)
        run("quantize", dense, root / name / "base", "--format", format)
        jobs[name] = {"device": request.param, **options}
    torch.save(jobs, root / "jobs.pt")
    output_of(qlora_run.__file__, root)
    return root, jobs


@pytest.mark.parametrize("name", JOBS)
def test_training_resuming_reloading_and_merging(runs, name):
    root, jobs = runs
    ours, count = torch.load(root / name / "results.pt"), MODELS[JOBS[name][0]]().num_parameters()
    assert ours["losses"][-1] < ours["losses"][0]
    assert ours["block calls"] == 2 * qlora_run.STEPS  # checkpointing computes it twice
    assert ours["has 8-bit states"] == ("8bit" in jobs[name]["optim"])
    trainable, total = ours["adapted weights"]
    assert ours["weights"] == ours["merged weights"] == total - trainable == count

    assert relative_error(ours["base"], ours["trained"]) > 0.01
    device = jobs[name]["device"]
    reopened = opened(root / name / "merged").to(device)(qlora_run.IDS.to(device)).logits.cpu()
    assert "quantization_config" not in read_config(root / name / "merged")
    for logits in (ours["resumed"], ours["reloaded"], ours["merged"], reopened):
        assert relative_error(logits, ours["trained"]) <= 1e-5


@pytest.mark.parametrize("name", ["lora", "dora"])
def test_it_trains_as_bitsandbytes_does(runs, name):
    root, jobs = runs
    ours = torch.load(root / name / "results.pt")
    theirs, _ = qlora_run.fine_tune(root / name / "base", root / name / "theirs", **jobs[name])
    assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-3)
    for fact in ("block calls", "has 8-bit states", "weights", "adapted weights"):
        assert ours[fact] == theirs[fact]


@pytest.mark.usefixtures("installed")
def test_preparing_spares_codes_that_are_labelled_as_floats(tmp_path):
    config = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_storage=torch.bfloat16)
    model = opened(saved(tmp_path), quantization_config=config)
    before = outputs(model)
    assert torch.equal(outputs(peft.prepare_model_for_kbit_training(model)), before)
    assert model.num_parameters() == MODELS["llama"]().num_parameters()


def test_a_model_quantised_in_place_merges_in_its_own_dtype(tmp_path):
    model = unmoat.torch.quantize_model(MODELS["gpt2"]().bfloat16())
    dense = MODELS["gpt2"]()
    for options in ({"exclude_embeddings": True}, {}):
        assert model.num_parameters(**options) == dense.num_parameters(**options)
    adapted = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False))
    with pytest.raises(ValueError, match="merge_and_unload"):
        adapted.merge_adapter()
    assert isinstance(
        copy.deepcopy(adapted).unload().transformer.h[0].mlp.c_fc, unmoat.torch.Linear4bit
    )
    merged = adapted.merge_and_unload()
    assert {(n, p.shape, p.dtype) for n, p in merged.named_parameters()} == {
        (n, p.shape, torch.bfloat16) for n, p in dense.named_parameters()
    }
    merged.save_pretrained(tmp_path)
    assert torch.equal(outputs(opened(tmp_path)), outputs(merged))
