"""quantize_model, and transformers through install and load."""

import copy
import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM, BitsAndBytesConfig, MambaConfig
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING

import unmoat as um
import unmoat.torch
from model_support import IDS, from_pretrained, logits
from support import (
    golden,
    golden_path,
    output_of,
    relative_error,
    same_bits,
    stored_bytes,
    tiny_gpt2,
    tiny_llama,
)
from unmoat.torch import Linear4bit, quantize_model

DOWN = "model.layers.0.mlp.down_proj"
each_model = pytest.mark.parametrize(
    ("build", "layers"), [(tiny_llama, 14), (tiny_gpt2, 8)], ids=["llama", "gpt2"]
)


def config(**options):
    options = {"quant_type": "nf4", "compute_dtype": torch.float32, **options}
    return BitsAndBytesConfig(load_in_4bit=True, **{f"bnb_4bit_{k}": v for k, v in options.items()})


def packed_names(model):
    return [name for name, module in model.named_modules() if isinstance(module, Linear4bit)]


def saved(model, folder):
    model.save_pretrained(folder)
    return folder


def file_bytes(folder):
    return stored_bytes(load_file(folder / "model.safetensors"))


def rounded(model, names, **options):
    """A dense copy whose named layers have been through 4 bits."""
    model = copy.deepcopy(model)
    for layer in map(model.get_submodule, names):
        weight = layer.weight.data if isinstance(layer, nn.Linear) else layer.weight.data.T
        weight.copy_(um.dequantize(um.quantize(weight, **options)))
    return model


@each_model
def test_quantize_model_equals_the_rounded_dense_model(device, build, layers, tmp_path):
    dense = build().to(device)
    model = copy.deepcopy(dense)
    assert quantize_model(model, "fp4", 32, nested=True) is model
    assert len(packed_names(model)) == layers
    assert type(model.lm_head) is nn.Linear
    expected = rounded(dense, packed_names(model), format="fp4", block=32, nested=True)
    assert relative_error(logits(model), logits(expected)) <= 1e-5
    reloaded = unmoat.torch.load(saved(model, tmp_path), device, torch.float32)
    assert same_bits(logits(reloaded), logits(model))


def test_quantize_model_leaves_tied_skipped_and_borrowed_weights():
    names = ("tied", "twin", "skipped", "skipped_not", "shared")
    model = nn.ModuleDict({name: nn.Linear(64, 64) for name in names})
    model["twin"].weight = model["tied"].weight
    model["again"], model["attention"] = model["shared"], nn.MultiheadAttention(64, 2)
    bias = model["shared"].bias
    quantize_model(quantize_model(model, skip="skipped"), skip=["skipped"])
    assert packed_names(model) == ["skipped_not", "shared"]
    assert model["again"] is model["shared"]
    assert model["shared"].bias is bias


def test_a_weight_that_mamba_reads_stays_dense_with_a_warning(installed, tmp_path):
    sizes = {"vocab_size": 32, "hidden_size": 64, "num_hidden_layers": 1}
    dense, settings = AutoModelForCausalLM.from_config(MambaConfig(**sizes)).eval(), config()
    folder = saved(dense, tmp_path / "dense")
    for quantize in (
        lambda: quantize_model(copy.deepcopy(dense)),
        lambda: from_pretrained(folder, "cpu", quantization_config=settings),
    ):
        with pytest.warns(UserWarning, match="dt_proj stays dense"):
            model = quantize()
        names = packed_names(model)
        assert [name.rpartition(".")[2] for name in names] == ["in_proj", "x_proj", "out_proj"]
        assert relative_error(logits(model), logits(rounded(dense, names))) <= 1e-5
        reloaded = from_pretrained(saved(model, tmp_path / "packed"), "cpu")
        assert same_bits(logits(reloaded), logits(model))
        assert {"dt_proj", "lm_head"} <= {
            *reloaded.config.quantization_config.llm_int8_skip_modules
        }
    assert settings.llm_int8_skip_modules is None


def test_skipped_layers_stay_dense_through_a_checkpoint(tmp_path):
    model = quantize_model(tiny_llama(), skip=["mlp"])
    assert len(packed_names(model)) == 8
    reloaded = unmoat.torch.load(saved(model, tmp_path), dtype=torch.float32)
    assert packed_names(reloaded) == packed_names(model)
    assert same_bits(logits(reloaded), logits(model))


@pytest.mark.parametrize("skip", ["mlp", "layers.0"])
def test_bitsandbytes_leaves_skipped_layers_dense(skip, tmp_path):
    bnb = pytest.importorskip("bitsandbytes")
    model = quantize_model(tiny_llama(), skip=[skip])
    stock = from_pretrained(saved(model, tmp_path), "cpu")
    theirs = [name for name, layer in stock.named_modules() if type(layer) is bnb.nn.Linear4bit]
    assert theirs == packed_names(model)


def test_a_skipped_name_that_matches_nothing_is_not_silent():
    with pytest.warns(UserWarning, match="skip='o_porj' names no module"):
        quantize_model(tiny_llama(), skip=["o_porj"])


def test_adapters_are_never_quantised():
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(tiny_llama(), peft.LoraConfig(target_modules=["o_proj"]))
    with pytest.raises(ValueError, match="quantise before adding"):
        quantize_model(model)
    assert len(packed_names(quantize_model(model.merge_and_unload()))) == 14


def test_peft_merges_into_a_plain_module_without_install():
    script = """
import peft, torch, unmoat.torch
model = unmoat.torch.quantize_model(torch.nn.Sequential(torch.nn.Linear(64, 64)))
model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["0"])).merge_and_unload()
print(*model[0].weight.shape)
"""
    pytest.importorskip("peft")
    assert output_of("-c", script).split() == ["64", "64"]


def test_a_failure_in_the_last_layer_changes_nothing():
    model = tiny_llama()
    model.model.layers[1].mlp.down_proj.weight.data[0, 0] = torch.nan
    before = stored_bytes(model.state_dict())
    with pytest.raises(ValueError, match=r"layers\.1\.mlp\.down_proj: .*NaN"):
        quantize_model(model)
    assert stored_bytes(model.state_dict()) == before
    assert not hasattr(model.config, "quantization_config")


def test_a_model_that_shares_the_configuration_stays_dense():
    dense = tiny_llama()
    model = quantize_model(type(dense)(dense.config))
    assert not hasattr(dense.config, "quantization_config")
    assert model.config.quantization_config.load_in_4bit
    assert model.model.layers[0].self_attn.config is model.config


def test_a_model_quantised_in_inference_mode_serves_training():
    model = tiny_llama()
    with torch.inference_mode():
        quantize_model(model)
    model(IDS, labels=IDS).loss.backward()
    assert model.model.embed_tokens.weight.grad.any()


@pytest.mark.parametrize("mask", [None, torch.tensor([[False, False, True]])])
@torch.no_grad()
def test_pytorchs_encoder_calls_its_quantised_layers(mask):
    dense = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 128, 0, batch_first=True), 2)
    model, x = quantize_model(copy.deepcopy(dense)).eval(), torch.randn(1, 3, 64)
    expected = rounded(dense, packed_names(model))(x, src_key_padding_mask=mask)
    assert relative_error(model(x, src_key_padding_mask=mask), expected) <= 1e-5


def test_quantising_nothing_is_not_silent(tmp_path):
    with pytest.warns(UserWarning, match="no layer of this Sequential"):
        quantize_model(nn.Sequential(nn.Conv1d(4, 4, 1)))
    settings = BitsAndBytesConfig(load_in_4bit=True, llm_int8_skip_modules=["model", "lm_head"])
    with pytest.warns(UserWarning, match="no layer of this Llama"):
        unmoat.torch.load(saved(tiny_llama(), tmp_path), quantization_config=settings)


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(TypeError, match="model is a str"):
        quantize_model("gpt2")
    with pytest.raises(FileNotFoundError, match="no folder"):
        unmoat.torch.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="'gpu' is unknown"):
        unmoat.torch.load(tmp_path, "gpu")
    with pytest.raises(ValueError, match="for output_loading_info"):
        unmoat.torch.load(tmp_path, output_loading_info=True)
    if not torch.cuda.is_available():
        with pytest.raises(um.Error, match=r"(?i)cuda"):
            unmoat.torch.load(tmp_path, "cuda")


def test_a_lone_layer_is_refused():
    with pytest.raises(ValueError, match="lone layer"):
        quantize_model(nn.Linear(64, 64))


@each_model
@pytest.mark.parametrize("storage", [torch.uint8, torch.bfloat16], ids=str)
def test_from_pretrained_quantises_saves_and_reloads(
    installed, device, build, layers, storage, tmp_path
):
    dense = build()
    settings = config(use_double_quant=True, quant_storage=storage)
    model = from_pretrained(saved(dense, tmp_path / "dense"), device, quantization_config=settings)
    assert len(packed_names(model)) == layers
    assert {model.get_submodule(name).weight.dtype for name in packed_names(model)} == {storage}
    expected = rounded(dense, packed_names(model), nested=True)
    assert relative_error(logits(model), logits(expected.to(device))) <= 1e-5

    reloaded = from_pretrained(saved(model, tmp_path / "first"), device)
    assert same_bits(logits(reloaded), logits(model))
    assert file_bytes(saved(reloaded, tmp_path / "second")) == file_bytes(tmp_path / "first")
    assert stored_bytes(reloaded.dequantize().state_dict()) == stored_bytes(expected.state_dict())


def test_a_sharded_checkpoint_loads(tmp_path):
    model = quantize_model(tiny_llama(), nested=True)
    model.save_pretrained(tmp_path, max_shard_size="10KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 5
    assert same_bits(logits(unmoat.torch.load(tmp_path, dtype=torch.float32)), logits(model))


def test_load_quantises_generates_and_trains_but_installs_nothing(device, tmp_path):
    before = dict(AUTO_QUANTIZER_MAPPING)
    model = unmoat.torch.load(saved(tiny_llama(), tmp_path), device)
    assert before == AUTO_QUANTIZER_MAPPING
    assert (model.dtype, model.device.type, len(packed_names(model))) == (
        torch.bfloat16,
        device,
        14,
    )
    ids = IDS.to(device)
    assert model.generate(ids, min_new_tokens=3, max_new_tokens=3).shape == (2, 14)
    model(ids, labels=ids).loss.backward()
    assert model.get_input_embeddings().weight.grad.float().norm() > 0


def test_a_whole_model_compiles_without_a_break(device):
    torch.compiler.reset()
    model = quantize_model(tiny_llama().to(device))
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    with torch.no_grad():
        result = compiled(IDS.to(device), use_cache=False).logits
    assert relative_error(result, logits(model)) <= 1e-5


@pytest.mark.parametrize(
    ("name", "dtype", "tolerance"),
    [("f32", torch.float32, 1e-5), ("bf16", torch.bfloat16, 3e-2)],
    ids=["f32", "bf16"],
)
def test_the_stored_llama_gives_its_logits(device, name, dtype, tolerance):
    stored = golden("tiny_llama")
    model = unmoat.torch.load(golden_path("tiny_llama_nf4"), device, dtype)
    result = logits(model, stored["input_ids"])
    assert result.dtype == dtype
    assert relative_error(result, stored[f"logits_{name}"]) <= tolerance


def test_everything_works_with_bitsandbytes_unimportable(tmp_path):
    script = """
import sys
sys.modules["bitsandbytes"] = None
import torch, unmoat.torch
from transformers import AutoModel, AutoModelForCausalLM, BitsAndBytesConfig
dense, packed, out = sys.argv[1:]
unmoat.torch.install()
config = BitsAndBytesConfig(load_in_4bit=True)
model = AutoModelForCausalLM.from_pretrained(dense, quantization_config=config, device_map="cpu")
assert model.num_parameters() > 0
assert isinstance(model.transformer.h[0].mlp.c_fc, unmoat.torch.Linear4bit)
AutoModelForCausalLM.from_pretrained(packed, device_map="cpu").save_pretrained(out)
ids = torch.load(out + "/../ids.pt")
torch.save(unmoat.torch.load(packed, dtype=torch.float32)(ids).logits, out + "/../logits.pt")
"""
    stored, packed = golden("tiny_llama"), golden_path("tiny_llama_nf4")
    torch.save(stored["input_ids"], tmp_path / "ids.pt")
    output_of("-c", script, saved(tiny_gpt2(), tmp_path / "dense"), packed, tmp_path / "out")
    assert relative_error(torch.load(tmp_path / "logits.pt"), stored["logits_f32"]) <= 1e-5
    assert file_bytes(tmp_path / "out") == file_bytes(packed)


@each_model
def test_checkpoints_interchange_with_bitsandbytes(device, build, layers, tmp_path):
    bnb = pytest.importorskip("bitsandbytes")

    def stock(folder, **options):
        model = from_pretrained(folder, device, **options)
        theirs = [module for module in model.modules() if isinstance(module, bnb.nn.Linear4bit)]
        assert len(theirs) == layers
        for layer in theirs:
            layer.train()  # or on some CPUs it repacks the weight, and rounds the scales
        return model

    ours = quantize_model(build().to(device), nested=True)
    assert relative_error(logits(stock(saved(ours, tmp_path / "ours"))), logits(ours)) <= 1e-5

    dense = saved(build(), tmp_path / "dense")
    theirs = stock(dense, quantization_config=config(use_double_quant=True))
    loaded = unmoat.torch.load(saved(theirs, tmp_path / "theirs"), device, torch.float32)
    assert relative_error(logits(loaded), logits(theirs)) <= 1e-5


def without(*suffixes):
    return lambda tensors: [tensors.pop(f"{DOWN}.weight{suffix}") for suffix in suffixes]


def shortened(key):
    return lambda tensors: tensors.update({key: tensors[key][1:].clone()})


DAMAGE = {
    "down_proj.weight: weight.absmax is missing": without(".absmax"),
    "down_proj.weight: .* the weight is missing": without(""),
    "down_proj.weight: .* no weight.absmax": without(
        ".absmax", ".quant_map", ".quant_state.bitsandbytes__nf4"
    ),
    "down_proj.weight: .* scales has 127 elements": shortened(f"{DOWN}.weight.absmax"),
    "model.norm.weight: .* needs shape": shortened("model.norm.weight"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_checkpoint_is_refused(cause, tmp_path):
    file = saved(quantize_model(tiny_llama()), tmp_path) / "model.safetensors"
    tensors = {key: value.clone() for key, value in load_file(file).items()}
    DAMAGE[cause](tensors)
    save_file(tensors, file, {"format": "pt"})
    with pytest.raises(ValueError, match=cause):
        unmoat.torch.load(tmp_path)


def test_a_missing_bias_starts_at_zero_as_in_a_dense_model(tmp_path):
    file = saved(quantize_model(tiny_gpt2()), tmp_path) / "model.safetensors"
    tensors = {key: value.clone() for key, value in load_file(file).items()}
    del tensors["transformer.h.0.mlp.c_fc.bias"]
    save_file(tensors, file, {"format": "pt"})
    first, second = (block.mlp.c_fc for block in unmoat.torch.load(tmp_path).transformer.h)
    assert not first.bias.any()
    assert torch.equal(second.bias, tensors["transformer.h.1.mlp.c_fc.bias"].bfloat16())


def test_a_checkpoint_loads_under_another_head(installed, tmp_path):
    model = quantize_model(tiny_llama(), nested=True)
    body = AutoModel.from_pretrained(saved(model, tmp_path), device_map="cpu")
    assert same_bits(body(IDS).last_hidden_state, model.model(IDS).last_hidden_state)


def test_loading_a_non_finite_weight_names_the_layer(tmp_path):
    model = tiny_llama()
    model.get_submodule(DOWN).weight.data[0, 0] = torch.inf
    with pytest.raises(ValueError, match=r"down_proj\.weight: .*infinity"):
        unmoat.torch.load(saved(model, tmp_path))


def test_another_quantisation_is_refused(tmp_path):
    file = saved(tiny_llama(), tmp_path) / "config.json"
    other = {"quantization_config": {"quant_method": "gptq", "bits": 4}}
    file.write_text(json.dumps(json.loads(file.read_text()) | other))
    with pytest.raises(ValueError, match="gptq"):
        unmoat.torch.load(tmp_path)


def test_offloading_is_refused_unless_those_layers_stay_dense(installed, tmp_path):
    device_map = dict.fromkeys(
        ("lm_head", "model.embed_tokens", "model.norm", "model.rotary_emb"), "cpu"
    )
    device_map |= {"model.layers.0": "cpu", "model.layers.1": "disk"}
    dense, settings = tiny_llama(), config()

    def open_model():
        return AutoModelForCausalLM.from_pretrained(
            saved(dense, tmp_path), device_map=device_map, quantization_config=settings
        )

    with pytest.raises(ValueError, match="cannot be offloaded"):
        open_model()
    settings.llm_int8_enable_fp32_cpu_offload = True
    assert relative_error(logits(open_model()), logits(dense)) <= 1e-5
