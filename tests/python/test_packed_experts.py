"""PackedExperts, and the fused experts of other models."""

import copy
import pickle

import pytest
import torch
from transformers import AutoModel, BitsAndBytesConfig, Mxfp4Config

import unmoat as um
import unmoat.torch
from expert_support import random_layer, random_tokens
from model_support import EXPERTS, from_pretrained, logits, read_config, read_tensors, tiny_moe
from support import relative_error, same_bits, stored_bytes
from unmoat.torch import Linear4bit, PackedExperts, quantize_model

pytestmark = pytest.mark.usefixtures("installed")
each_family = pytest.mark.parametrize("family", ["GptOss", "Qwen3Moe", "Mixtral"])


def make_experts(device, format="mxfp4"):
    layer, parts = (
        PackedExperts(5, 64, 96, format, device=device),
        random_layer(device, format=format),
    )
    for name, q, bias in zip(("gate_up_proj", "down_proj"), parts[:2], parts[2:], strict=True):
        layer.set_weight(name, q)
        getattr(layer, f"{name}_bias").data = bias
    return layer, parts


@pytest.mark.parametrize("format", ["mxfp4", "nf4"])
@torch.no_grad()
def test_a_layer_follows_its_tensors_and_casts_spare_them(device, format):
    (layer, parts), (other, other_parts) = (
        make_experts(device, format),
        make_experts(device, format),
    )
    tokens = random_tokens(device)
    assert layer.quantized("down_proj").data.data_ptr() == parts[1].data.data_ptr()
    for each in (layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert same_bits(each(*tokens), um.moe(*tokens, *parts))
    layer.load_state_dict(other.state_dict(), assign=True)
    assert same_bits(layer(*tokens), um.moe(*tokens, *other_parts))
    assert layer.half().down_proj_bias.dtype == torch.float16
    assert same_bits(
        um.dequantize(layer.quantized("down_proj"), "float32"), um.dequantize(other_parts[1])
    )


def test_autocast_computes_in_its_dtype_and_returns_that_of_x(device):
    (layer, parts), (x, *routing) = make_experts(device), random_tokens(device)
    with torch.autocast(device, torch.bfloat16):
        y = layer(x, *routing)
    narrow = um.moe(x.bfloat16(), *routing, *parts[:2], *(b.bfloat16() for b in parts[2:]))
    assert same_bits(y, narrow.float())


def test_bad_arguments():
    layer, (gate_up, *_) = make_experts("cpu")
    with pytest.raises(ValueError, match=r"down_proj must have shape \[5, 64, 96\]"):
        layer.set_weight("down_proj", gate_up)
    with pytest.raises(ValueError, match="projection 'up_proj' is not one of"):
        layer.quantized("up_proj")
    with pytest.raises(ValueError, match="widths 64 and 48 must be multiples of 32"):
        PackedExperts(5, 64, 48)
    with pytest.raises(ValueError, match="'nvfp4' is not one of nf4, fp4, mxfp4"):
        quantize_model(tiny_moe("Mixtral"), "nvfp4")


def with_decoded_weights(dense, packed):
    """`dense`, with the values that `packed` holds."""
    for name, module in packed.named_modules():
        target = dense.get_submodule(name)
        if isinstance(module, Linear4bit):
            target.weight.data = um.dequantize(module.quantized())
        elif isinstance(module, PackedExperts):
            for projection in ("gate_up_proj", "down_proj"):
                weight, parameter = (
                    um.dequantize(module.quantized(projection)),
                    getattr(target, projection),
                )
                weight = weight.mT.contiguous() if target.is_transposed else weight
                assert relative_error(weight, parameter) < 0.2
                parameter.data = weight
    return dense


@each_family
@pytest.mark.parametrize(
    "options",
    [
        {"format": "nf4"},
        {"format": "fp4", "block": 128, "nested": True},
        {"format": "mxfp4"},
        {"format": "nf4", "expert_format": "mxfp4"},
        {"format": "mxfp4", "skip": ["layers.1"]},
        {"format": "nf4", "skip": ["layers.1.mlp"]},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_quantize_model_packs_experts_which_save_and_load(device, tmp_path, family, options):
    dense = tiny_moe(family).to(device)
    model = quantize_model(copy.deepcopy(dense), **options)
    kinds = [isinstance(layer.mlp.experts, PackedExperts) for layer in model.model.layers]
    assert kinds == [True, "skip" not in options]
    expected = logits(model)
    assert relative_error(expected, logits(with_decoded_weights(dense, model))) <= 1e-5

    model.save_pretrained(tmp_path / "first")
    loaded = from_pretrained(tmp_path / "first", device)
    assert same_bits(logits(loaded), expected)
    loaded.save_pretrained(tmp_path / "second")
    assert stored_bytes(read_tensors(tmp_path / "second")) == stored_bytes(
        read_tensors(tmp_path / "first")
    )
    for each in (model, loaded):
        assert stored_bytes(each.dequantize(torch.float32).state_dict()) == stored_bytes(
            dense.state_dict()
        )
        assert not hasattr(each.config, "unmoat_experts")


def test_the_stored_form_never_changes(tmp_path):
    quantize_model(tiny_moe("Qwen3Moe"), "nf4", nested=True).save_pretrained(tmp_path)
    prefix, tensors = f"{EXPERTS}.down_proj", read_tensors(tmp_path).items()
    assert {k.removeprefix(prefix): (t.dtype, t.shape) for k, t in tensors if prefix in k} == {
        "_nf4": (torch.uint8, (5, 64, 16)),
        "_absmax": (torch.uint8, (160,)),
        "_nested_absmax": (torch.float32, (1,)),
        "_nested_offset": (torch.float32, (1,)),
    }
    encoding = {"format": "nf4", "block": 64, "nested": True}
    record = {f"layers.{index}.mlp.experts": encoding for index in (0, 1)}
    assert read_config(tmp_path)["unmoat_experts"] == record
    headless = AutoModel.from_pretrained(tmp_path, device_map="cpu")
    assert isinstance(headless.layers[0].mlp.experts, PackedExperts)


@each_family
@pytest.mark.parametrize("format", ["nf4", "mxfp4"])
def test_load_packs_experts_as_quantize_model_does(device, tmp_path, family, format):
    tiny_moe(family).save_pretrained(tmp_path / "dense")
    expected = quantize_model(from_pretrained(tmp_path / "dense", device), format)
    model = unmoat.torch.load(tmp_path / "dense", device, torch.float32, format=format)
    assert stored_bytes(model.state_dict()) == stored_bytes(expected.state_dict())
    for index, each in enumerate((model, expected)):
        each.save_pretrained(tmp_path / str(index))
        loaded = unmoat.torch.load(tmp_path / str(index), device, torch.float32)
        assert same_bits(logits(loaded), logits(expected))


def test_loading_in_bfloat16_leaves_the_scales_of_nf4_experts(tmp_path):
    model = quantize_model(tiny_moe("Mixtral").bfloat16(), "nf4", nested=True)
    model.save_pretrained(tmp_path)
    loaded = unmoat.torch.load(tmp_path, dtype=torch.bfloat16)
    assert stored_bytes(loaded.state_dict()) == stored_bytes(model.state_dict())


def test_a_packed_gpt_oss_can_have_its_attention_packed_too(tmp_path):
    quantize_model(tiny_moe("GptOss"), "mxfp4").save_pretrained(tmp_path / "experts")
    model = quantize_model(from_pretrained(tmp_path / "experts", "cpu"), "nf4")
    model.save_pretrained(tmp_path / "both")
    assert same_bits(logits(from_pretrained(tmp_path / "both", "cpu")), logits(model))


def test_a_bitsandbytes_configuration_keeps_experts_dense_and_checkpoints_stock(tmp_path):
    tiny_moe("Qwen3Moe").save_pretrained(tmp_path / "dense")
    config = BitsAndBytesConfig(load_in_4bit=True)
    model = from_pretrained(tmp_path / "dense", "cpu", quantization_config=config)
    model.save_pretrained(tmp_path / "out")
    assert "unmoat_experts" not in read_config(tmp_path / "out")
    loaded = unmoat.torch.load(tmp_path / "out", dtype=torch.float32)
    assert loaded.get_submodule(EXPERTS).down_proj.dtype == torch.float32
    assert same_bits(logits(loaded), logits(model))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hidden_act": "gelu"}, "their activation"),
        ({"intermediate_size": 48}, "the widths 64 and 48"),
    ],
)
def test_experts_that_we_cannot_express_stay_dense_with_a_warning(changes, cause):
    model = tiny_moe("Mixtral", **changes)
    with pytest.warns(UserWarning, match=f"MixtralExperts stay dense: {cause}"):
        quantize_model(model, "nf4", expert_format="mxfp4")
    assert type(model.get_submodule(EXPERTS)).__name__ == "MixtralExperts"


def test_a_failure_replaces_nothing():
    model = tiny_moe("Mixtral")
    model.model.layers[1].mlp.experts.down_proj.data[0, 0, 0] = torch.inf
    before = stored_bytes(model.state_dict())
    with pytest.raises(ValueError, match=r"layers\.1\.mlp\.experts: .*infinity"):
        quantize_model(model)
    assert stored_bytes(model.state_dict()) == before


def test_transformers_is_not_left_to_decode_a_layout_that_it_would_get_wrong(tmp_path):
    quantize_model(tiny_moe("Mixtral"), "mxfp4").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="cannot decode a MixtralForCausalLM"):
        from_pretrained(tmp_path, "cpu", quantization_config=Mxfp4Config(dequantize=True))
