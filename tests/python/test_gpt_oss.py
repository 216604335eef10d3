"""GPT-OSS checkpoints, against transformers' own decoded model."""

import json
import re

import pytest
import torch
from transformers import CompileConfig, Mxfp4Config

import unmoat as um
import unmoat.torch
from model_support import (
    EXPERTS,
    IDS,
    from_pretrained,
    gradients,
    logits,
    read_config,
    read_tensors,
    stock_gpt_oss,
    tiny_moe,
    write_gpt_oss,
    write_tensors,
)
from support import output_of, relative_error, same_bits, stored_bytes
from unmoat.torch import PackedExperts

pytestmark = pytest.mark.usefixtures("installed")


@pytest.fixture
def folder(tmp_path):
    return write_gpt_oss(tmp_path / "packed")


def test_logits_and_gradients_are_those_of_transformers(folder, device):
    model, stock = from_pretrained(folder, device), stock_gpt_oss(folder, device)
    assert isinstance(model.get_submodule(EXPERTS), PackedExperts)
    assert type(stock.get_submodule(EXPERTS)).__name__ == "GptOssExperts"
    assert relative_error(logits(model), logits(stock)) <= 1e-5
    ours, expected = gradients(model), gradients(stock)
    assert set(ours) == {name for name in expected if not name.endswith("_proj")}
    for name, grad in ours.items():
        assert relative_error(grad, expected[name]) <= 1e-4, name


def test_in_bfloat16_a_layer_is_no_further_from_the_truth_than_that_of_transformers(folder, device):
    packed = from_pretrained(folder, device, dtype="auto").get_submodule(EXPERTS)
    stock = stock_gpt_oss(folder, device).get_submodule(EXPERTS)
    x = torch.randn(40, 64, device=device).bfloat16()
    experts, gammas = um.route(x[:, :5], 2)
    truth = stock(x.float(), experts, gammas.float())
    errors = [relative_error(m(x, experts, gammas), truth) for m in (packed, stock.bfloat16())]
    assert errors[0] <= errors[1]


def test_saving_gives_the_same_bytes_and_a_stock_checkpoint(folder, device, tmp_path):
    model = from_pretrained(folder, device, dtype="auto")
    logits(model)
    model.save_pretrained(tmp_path / "out")
    assert stored_bytes(read_tensors(tmp_path / "out")) == stored_bytes(read_tensors(folder))
    ours, given = read_config(tmp_path / "out"), read_config(folder)
    assert ours["quantization_config"] == given["quantization_config"]
    assert set(ours) - set(given) <= {"architectures"}


def generate(model, **options):
    ids = IDS[:1].to(model.device)
    return model.generate(ids, max_new_tokens=6, do_sample=False, **options).tolist()


def test_generation_also_with_a_static_cache_and_compilation(folder, device):
    torch.compiler.reset()
    model, graphs = from_pretrained(folder, device), []
    expected = generate(stock_gpt_oss(folder, device))
    assert generate(model) == expected

    def backend(graph, _):
        graphs.append(graph.code)
        return graph

    # On a GPU the default is tested, with its CUDA graphs; it is too slow to build for the CPU.
    options = {"backend": backend, "mode": None} if device == "cpu" else {}
    config = CompileConfig(fullgraph=True, **options)
    config._compile_all_devices = True
    assert generate(model, cache_implementation="static", compile_config=config) == expected
    assert not options or "unmoat.moe" in graphs[0]


def test_a_device_map_may_offload_packed_experts(folder, device, tmp_path):
    places = dict.fromkeys(
        ["model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"], device
    )
    places |= {"model.layers.0": "disk", "model.layers.1": "cpu"}
    model = from_pretrained(folder, device, device_map=places, offload_folder=tmp_path / "disk")
    assert model.get_submodule(EXPERTS).down_proj_blocks.is_meta
    expected = logits(from_pretrained(folder, device))
    for _ in range(2):
        assert same_bits(logits(model), expected)
    assert (
        relative_error(logits(from_pretrained(folder, device, device_map="auto")), expected) <= 1e-5
    )


def test_dequantize_gives_the_model_of_transformers(folder, device):
    model = from_pretrained(folder, device).dequantize()
    assert stored_bytes(model.state_dict()) == stored_bytes(
        stock_gpt_oss(folder, device).state_dict()
    )
    assert not hasattr(model.config, "quantization_config")


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("down_proj_scales", None, "it is missing"),
        ("gate_up_proj_blocks", None, "it is missing"),
        ("down_proj_bias", None, "it is missing"),
        ("down_proj_scales", lambda t: t.mT, r"it is .* \[5, 3, 64\]; .* needs .* \[5, 64, 3\]"),
        ("down_proj_blocks", lambda t: t[:4], r"it is .* \[4, 64, 3, 16\]"),
        ("down_proj_blocks", lambda t: t.char(), "it is torch.int8"),
        ("down_proj_scales", lambda t: t.view(torch.float8_e4m3fn), "it is F8_E4M3"),
        ("gate_up_proj_bias", lambda t: t[:, :96], r"it is .* \[5, 96\]"),
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name(folder, key, change, cause):
    tensors = read_tensors(folder)
    tensor = tensors.pop(f"{EXPERTS}.{key}")
    write_tensors(
        folder, tensors | ({f"{EXPERTS}.{key}": change(tensor).contiguous()} if change else {})
    )
    with pytest.raises(ValueError, match=f"cannot load {EXPERTS}.{key}: {cause}"):
        from_pretrained(folder, "cpu")


def test_a_misshapen_dense_tensor_is_refused_too(folder):
    write_tensors(folder, read_tensors(folder) | {"model.norm.weight": torch.ones(1)})
    with pytest.raises((ValueError, RuntimeError), match=r"model\.norm\.weight|mismatched"):
        from_pretrained(folder, "cpu")


def test_a_dense_checkpoint_is_encoded_as_it_loads(device, tmp_path):
    dense = tiny_moe("GptOss").bfloat16()
    dense.save_pretrained(tmp_path / "dense")
    expected = stored_bytes(unmoat.torch.quantize_model(dense, "mxfp4").state_dict())
    model = unmoat.torch.load(tmp_path / "dense", device)
    assert stored_bytes(model.state_dict()) == expected
    options = {"quantization_config": Mxfp4Config(), "dtype": "auto"}
    assert (
        stored_bytes(from_pretrained(tmp_path / "dense", device, **options).state_dict())
        == expected
    )
    model.save_pretrained(tmp_path / "out")
    ours, stock = from_pretrained(tmp_path / "out", device), stock_gpt_oss(tmp_path / "out", device)
    assert relative_error(logits(ours), logits(stock)) <= 1e-5


@pytest.mark.parametrize("damage", ["missing", "nan", "bias"])
def test_a_damaged_dense_checkpoint_is_refused_by_name(damage, tmp_path):
    tiny_moe("GptOss").save_pretrained(tmp_path)
    tensors, key = read_tensors(tmp_path), f"{EXPERTS}.gate_up_proj{'_bias' * (damage == 'bias')}"
    if damage == "nan":
        tensors[key][1, 2, 3] = torch.nan
    else:
        del tensors[key]
    write_tensors(tmp_path, tensors)
    with pytest.raises(ValueError, match=f"cannot load {key}: .*(missing|NaN)"):
        unmoat.torch.load(tmp_path)


ORIGINAL_NAMES = {
    r"model\.layers": "block",
    "model.embed_tokens": "embedding",
    "model.norm.weight": "norm.scale",
    "lm_head": "unembedding",
    "input_layernorm.weight": "attn.norm.scale",
    "post_attention_layernorm.weight": "mlp.norm.scale",
    "self_attn": "attn",
    "o_proj": "out",
    "router": "gate",
    "experts.gate_up_proj": "mlp1_weight",
    "experts.down_proj": "mlp2_weight",
    "weight_bias": "bias",
    "_(blocks|scales)": r".\1",
}
ORIGINAL_CONFIG = {
    **{"num_hidden_layers": 2, "num_experts": 5, "experts_per_token": 2, "vocab_size": 32},
    **{"hidden_size": 64, "intermediate_size": 96, "swiglu_limit": 7.0, "head_dim": 16},
    **{"num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": 8},
    **{"initial_context_length": 4096, "rope_theta": 150000, "rope_scaling_factor": 32.0},
    **{"rope_ntk_alpha": 1, "rope_ntk_beta": 32},
}


def write_original(folder, tensors, config):
    renamed = {}
    for key, tensor in tensors.items():
        for old, new in ORIGINAL_NAMES.items():
            key = re.sub(old, new, key)
        renamed[key] = tensor.mT.contiguous() if key.endswith("_weight") else tensor
    for key in [key for key in renamed if "q_proj" in key]:
        parts = [renamed.pop(key.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        renamed[key.replace("q_proj", "qkv")] = torch.cat(parts)
    folder.mkdir()
    write_tensors(folder, renamed)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("own_config", [True, False])
def test_load_reads_the_original_names(folder, device, tmp_path, own_config):
    config = ORIGINAL_CONFIG if own_config else read_config(folder)
    write_original(folder / "original", read_tensors(folder), config)
    expected = logits(unmoat.torch.load(folder, device, torch.float32))
    assert same_bits(
        logits(unmoat.torch.load(folder / "original", device, torch.float32)), expected
    )
    unmoat.torch.load(folder, device, subfolder="original").save_pretrained(tmp_path / "out")
    assert stored_bytes(read_tensors(tmp_path / "out")) == stored_bytes(read_tensors(folder))
    assert same_bits(logits(from_pretrained(tmp_path / "out", device)), expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (None, "down_proj_scales: it is missing"),
        (torch.Tensor.float, "scales: it is torch.float32"),
    ],
)
def test_damage_under_the_original_names_is_refused(folder, change, cause):
    tensors, key = read_tensors(folder), f"{EXPERTS}.down_proj_scales"
    scales = tensors.pop(key)
    tensors |= {key: change(scales)} if change else {}
    with pytest.raises(ValueError, match=cause):
        unmoat.torch.load(write_original(folder / "original", tensors, ORIGINAL_CONFIG))


def test_load_encodes_dense_experts_under_the_original_names(tmp_path):
    dense = tiny_moe("GptOss")
    write_original(tmp_path / "original", dense.state_dict(), ORIGINAL_CONFIG)
    model = unmoat.torch.load(tmp_path / "original", dtype=torch.float32)
    assert same_bits(logits(model), logits(unmoat.torch.quantize_model(dense, "mxfp4")))


def test_it_stays_packed_with_no_triton_kernels_or_peft(folder):
    script = """
import sys
sys.modules.update(triton=None, kernels=None, bitsandbytes=None, peft=None)
import torch, transformers, unmoat.torch
unmoat.torch.install()
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
print(model.generate(torch.tensor([[1, 2]]), max_new_tokens=3).shape[1])
print(sum(p.nbytes for p in model.parameters()))
"""
    stored = sum(tensor.nbytes for tensor in read_tensors(folder).values())
    assert output_of("-c", script, folder).split() == ["5", str(stored)]


@pytest.mark.cuda
def test_loading_takes_at_most_the_checkpoint_and_one_layer(tmp_path):
    layers = 4
    write_gpt_oss(tmp_path, num_hidden_layers=layers, hidden_size=1024, intermediate_size=1024)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    from_pretrained(tmp_path, "cuda", dtype="auto")
    stored = (tmp_path / "model.safetensors").stat().st_size
    assert torch.cuda.max_memory_allocated() - before <= stored * (1 + 1 / layers)
