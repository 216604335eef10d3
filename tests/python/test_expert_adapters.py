"""LoRA through peft, against stock peft on the decoded model."""

import copy

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import Trainer, TrainingArguments
from transformers.integrations.peft import MIN_PEFT_VERSION

from model_support import (
    EXPERTS,
    IDS,
    from_pretrained,
    gradients,
    logits,
    read_tensors,
    stock_gpt_oss,
    tiny_moe,
    write_gpt_oss,
)
from support import output_of, relative_error, same_bits, stored_bytes
from unmoat.torch import quantize_model

peft = pytest.importorskip("peft")
pytestmark = pytest.mark.usefixtures("installed")

BOTH = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]


@pytest.fixture
def folder(tmp_path):
    return write_gpt_oss(tmp_path / "packed")


def lora(targets=BOTH, **options):
    options = {"target_modules": ["q_proj", "v_proj"], "init_lora_weights": False, **options}
    return peft.LoraConfig(r=3, lora_alpha=2, target_parameters=targets, **options)


def adapt(model, *arguments, **options):
    torch.manual_seed(1)
    return peft.get_peft_model(model, lora(*arguments, **options))


def assert_same_training(model, stock):
    assert relative_error(logits(model), logits(stock)) <= 1e-5
    ours, expected = gradients(model), gradients(stock)
    assert set(ours) == set(expected)
    assert any(".experts." in name for name in ours)
    for name, grad in ours.items():
        assert relative_error(grad, expected[name]) <= 1e-4, name


@pytest.mark.parametrize(
    "targets",
    [BOTH, ["1.mlp.experts.gate_up_proj", "0.mlp.experts.down_proj"]],
    ids=["all", "some"],
)
def test_adapters_train_and_save_as_on_the_decoded_model(folder, device, tmp_path, targets):
    models = [adapt(load(folder, device), targets) for load in (from_pretrained, stock_gpt_oss)]
    assert_same_training(*models)
    for index, model in enumerate(models):
        model.save_pretrained(tmp_path / str(index))
    ours, stock = (load_file(tmp_path / str(i) / "adapter_model.safetensors") for i in (0, 1))
    assert stored_bytes(ours) == stored_bytes(stock)

    loaded = peft.PeftModel.from_pretrained(from_pretrained(folder, device), tmp_path / "1")
    assert same_bits(logits(loaded), logits(models[0]))
    with loaded.disable_adapter():
        assert same_bits(logits(loaded), logits(from_pretrained(folder, device)))
    with pytest.raises(ValueError, match="cannot be merged into packed weights"):
        loaded.merge_adapter()
    merged = copy.deepcopy(loaded).merge_and_unload()
    assert relative_error(logits(merged), logits(models[0])) <= 1e-5
    assert set(loaded.unload().state_dict()) == set(from_pretrained(folder, device).state_dict())
    decoded = from_pretrained(folder, device).dequantize()
    merged = peft.PeftModel.from_pretrained(decoded, tmp_path / "0").merge_and_unload()
    assert relative_error(logits(merged), logits(models[0])) <= 1e-5


@pytest.mark.parametrize("format", ["nf4", "mxfp4"])
def test_experts_that_are_not_transposed(device, format):
    model = quantize_model(tiny_moe("Qwen3Moe").to(device), format)
    stock = copy.deepcopy(model).dequantize(torch.float32)
    stock.set_experts_implementation("eager")
    assert_same_training(adapt(model), adapt(stock))


def test_load_opens_an_adapter_with_its_packed_base_and_no_install(folder, tmp_path):
    pytest.importorskip("peft", MIN_PEFT_VERSION)  # transformers loads adapters with no older one
    model = adapt(from_pretrained(folder, "cpu"))
    model.save_pretrained(tmp_path / "adapter")
    script = """
import sys, torch, unmoat.torch
model = unmoat.torch.load(sys.argv[1], dtype=torch.float32)
torch.save(model(torch.arange(3, 25).view(2, 11)).logits, sys.argv[2])
"""
    output_of("-c", script, tmp_path / "adapter", tmp_path / "logits")
    assert relative_error(torch.load(tmp_path / "logits"), logits(model)) <= 1e-5


def test_checkpointing_and_compiling_change_no_gradient(folder, device):
    torch.compiler.reset()
    model = adapt(from_pretrained(folder, device)).train()
    expected = gradients(model)
    model.gradient_checkpointing_enable()
    checkpointed = gradients(model)
    model.gradient_checkpointing_disable()
    model.model.model.layers[1].mlp.compile(fullgraph=True, backend="aot_eager")
    for ours in (checkpointed, gradients(model)):
        assert set(ours) == set(expected)
        assert all(relative_error(ours[name], expected[name]) <= 1e-5 for name in ours)


def test_trainer_lowers_the_loss_and_leaves_the_experts(folder, device, tmp_path):
    model = adapt(from_pretrained(folder, device, dtype="auto"), init_lora_weights=True)
    before = stored_bytes(model.state_dict())
    arguments = TrainingArguments(
        tmp_path / "run",
        max_steps=6,
        learning_rate=1e-2,
        bf16=True,
        use_cpu=device == "cpu",
        gradient_checkpointing=True,
        logging_steps=1,
        report_to=[],
    )
    trainer = Trainer(model, arguments, train_dataset=[{"input_ids": i, "labels": i} for i in IDS])
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses[-1] < 0.9 * losses[0]
    after = stored_bytes(model.state_dict())
    assert {key for key in after if after[key] != before[key]} == {k for k in after if "lora_" in k}
    model.unload().save_pretrained(tmp_path / "out")
    assert stored_bytes(read_tensors(tmp_path / "out")) == stored_bytes(read_tensors(folder))


class Watch(TorchDispatchMode):
    """The largest new tensor, and whether anything had to read a value."""

    largest, waits = 0, False

    def __torch_dispatch__(self, operator, _, arguments=(), options=None):
        result = operator(*arguments, **(options or {}))
        dynamic = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
        self.waits |= bool(dynamic & set(operator.tags))
        if isinstance(result, torch.Tensor):
            self.largest = max(self.largest, result.numel())
        return result


def test_a_step_makes_nothing_as_large_as_a_weight_and_never_waits(device):
    count, tokens, width = 16, 32, 256
    sizes = {"num_local_experts": count, "hidden_size": width, "intermediate_size": width}
    model = quantize_model(tiny_moe("GptOss", num_hidden_layers=1, **sizes).to(device), "mxfp4")
    layer = adapt(model).get_base_model().get_submodule(EXPERTS)
    x, gammas = (torch.randn(tokens, n, device=device, requires_grad=True) for n in (width, 2))
    experts = torch.randint(count + 1, (tokens, 2), device=device)
    experts[0] = torch.tensor([-1, count])
    with Watch() as watch:
        y = layer(x, experts, gammas)
        y.sum().backward()
    assert 0 < watch.largest < count * tokens * width / 2
    assert not watch.waits
    assert not y[0].any()
