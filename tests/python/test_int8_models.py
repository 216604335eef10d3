"""8-bit models under transformers and peft."""

import pytest
import torch

import unmoat.torch
from model_support import from_pretrained, gradients, logits, read_tensors, write_tensors
from support import relative_error, same_bits, stored_bytes, tiny_gpt2, tiny_llama
from unmoat.torch import Linear8bitLt

transformers = pytest.importorskip("transformers")

# Both sides round the activations to 8 bits, and one ulp before a cut moves a code.
AGREEMENT = 0.02


def quantized(folder, device, **options):
    config = transformers.BitsAndBytesConfig(load_in_8bit=True, **options)
    return from_pretrained(folder, device, quantization_config=config)


def layers(model):
    return [module for module in model.modules() if isinstance(module, Linear8bitLt)]


@pytest.fixture(params=[tiny_llama, tiny_gpt2])
def dense(request, tmp_path):
    request.param().save_pretrained(tmp_path / "dense")
    return tmp_path / "dense"


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("keeps_floats", [False, True])
def test_quantise_save_and_reload(dense, keeps_floats, device, tmp_path):
    model = quantized(dense, device, llm_int8_threshold=0.5, llm_int8_has_fp16_weight=keeps_floats)
    assert {(layer.threshold, layer.SCB is None) for layer in layers(model)} == {
        (0.5, keeps_floats)
    }
    assert not isinstance(model.lm_head, Linear8bitLt)
    expected = logits(model)

    model.save_pretrained(tmp_path / "first")
    again = from_pretrained(tmp_path / "first", device)
    assert same_bits(logits(again), expected)
    again.save_pretrained(tmp_path / "second")
    saved = [stored_bytes(read_tensors(tmp_path / name)) for name in ("first", "second")]
    assert saved[0] == saved[1]
    again.dequantize()
    assert not layers(again)
    assert relative_error(logits(again), expected) < AGREEMENT
    for name, source in from_pretrained(dense, device).state_dict().items():
        half_step = source.abs().max() * (1 / 254 + 2**-11)  # and the rounding to float16
        assert (again.state_dict()[name] - source).abs().max() <= half_step


def test_checkpoints_interchange_with_bitsandbytes(dense, device, tmp_path):
    pytest.importorskip("bitsandbytes")
    theirs = quantized(dense, device)
    theirs.save_pretrained(tmp_path / "theirs")
    loaded = unmoat.torch.load(tmp_path / "theirs", device, torch.float32)
    assert layers(loaded)
    # Layer by layer on the same inputs, since each later layer would amplify a moved code.
    errors = []
    hooks = [
        theirs.get_submodule(name).register_forward_hook(
            lambda _, inputs, output, ours=ours: errors.append(
                relative_error(ours(*inputs), output)
            )
        )
        for name, ours in loaded.named_modules()
        if isinstance(ours, Linear8bitLt)
    ]
    logits(theirs)
    for hook in hooks:
        hook.remove()
    assert len(errors) == len(hooks)
    assert max(errors) < AGREEMENT / 2

    loaded.save_pretrained(tmp_path / "ours")
    saved = [stored_bytes(read_tensors(tmp_path / name)) for name in ("ours", "theirs")]
    assert saved[0] == saved[1]
    assert same_bits(logits(from_pretrained(tmp_path / "ours", device)), logits(theirs))


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("suffix", "value", "cause"),
    [
        ("SCB", None, "SCB, which holds its scales, is missing"),
        ("SCB", torch.ones(3), r"SCB is torch.float32 of shape \[3\]"),
        ("weight_format", torch.tensor(3, dtype=torch.uint8), "weight_format is 3"),
    ],
)
def test_a_spoiled_checkpoint_is_refused(suffix, value, cause, tmp_path):
    tiny_llama().save_pretrained(tmp_path / "dense")
    quantized(tmp_path / "dense", "cpu").save_pretrained(tmp_path / "saved")
    tensors = {**read_tensors(tmp_path / "saved"), f"model.layers.0.mlp.up_proj.{suffix}": value}
    write_tensors(tmp_path / "saved", {k: v for k, v in tensors.items() if v is not None})
    with pytest.raises(ValueError, match=f"up_proj.weight: {cause}"):
        from_pretrained(tmp_path / "saved", "cpu")


@pytest.mark.usefixtures("installed")
def test_lora_trains_and_merges_as_on_the_decoded_model(device, tmp_path):
    peft = pytest.importorskip("peft")
    tiny_llama().save_pretrained(tmp_path)
    config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    model = peft.get_peft_model(quantized(tmp_path, device), config)
    plain = peft.get_peft_model(quantized(tmp_path, device).dequantize(), config)
    peft.set_peft_model_state_dict(plain, peft.get_peft_model_state_dict(model))
    found, expected = gradients(model), gradients(plain)
    assert found.keys() == expected.keys()
    joined = [torch.cat([g.flatten() for g in each.values()]) for each in (found, expected)]
    assert relative_error(*joined) < 0.05

    merged = model.merge_and_unload()
    assert not layers(merged)
    assert relative_error(logits(merged), logits(plain)) < 1e-5
