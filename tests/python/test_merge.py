"""`unmoat merge` gives the logits of peft's adapted model."""

import json

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from checkpoint_support import MODELS, all_tensors, opened, outputs, refusal, run, saved
from model_support import read_config, tiny_moe
from support import relative_error

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

ATTENTION = ["q_proj", "v_proj"]
EXPERTS = {"target_modules": ["q_proj"], "target_parameters": ["gate_up_proj", "down_proj"]}
PATTERNS = {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"layers\.1\..*": 3}}
CASES = {
    "patterns": ("llama", {"target_modules": "all-linear", "use_rslora": True, **PATTERNS}),
    "one layer": ("llama", {"target_modules": ATTENTION, "layers_to_transform": [1]}),
    "dora": ("llama", {"target_modules": ["embed_tokens", "up_proj"], "use_dora": True}),
    "conv1d": ("gpt2", {"target_modules": ["c_attn", "c_proj"], "bias": "all"}),
    "conv1d dora": ("gpt2", {"target_modules": ["c_proj"], "use_dora": True}),
    "lora bias": ("gpt2", {"target_modules": ["c_fc"], "lora_bias": True}),
    "tied embedding": ("tied", {"target_modules": ["embed_tokens"]}),
    "tied head": ("tied", {"target_modules": ["lm_head"]}),
    "saved head": ("tied", {"target_modules": ATTENTION, "modules_to_save": ["lm_head", "norm"]}),
    "saved embedding": ("tied", {"target_modules": ATTENTION, "modules_to_save": ["embed_tokens"]}),
    "encoder-decoder": ("t5", {"target_modules": ["q", "wo"]}),
    "transposed experts": ("gpt_oss", {**EXPERTS, "rank_pattern": {"down_proj": 2}}),
    "stacked experts": ("qwen3_moe", EXPERTS),
    "renamed experts": ("mixtral", EXPERTS),
}


def trained(model, folder, save_embedding_layers="auto", **options):
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=8, **options))
    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter.data += 0.05 * torch.randn_like(parameter)
    adapted.save_pretrained(folder, save_embedding_layers=save_embedding_layers)
    return adapted


def check_merge(tmp_path, base, adapted):
    run("merge", base, tmp_path / "adapter", tmp_path / "merged", "--dtype", "float32")
    assert relative_error(outputs(opened(tmp_path / "merged")), outputs(adapted)) <= 1e-5


@pytest.mark.parametrize(("name", "options"), CASES.values(), ids=CASES)
def test_into_a_packed_base(tmp_path, name, options):
    packed = tmp_path / "packed"
    run("quantize", saved(tmp_path / "dense", name, max_shard_size="60KB"), packed)
    run("dequantize", packed, tmp_path / "decoded")
    base = opened(tmp_path / "decoded")
    before = outputs(base)
    adapted = trained(base, tmp_path / "adapter", **options)
    assert relative_error(outputs(adapted), before) > 0.01
    check_merge(tmp_path, packed, adapted)


def test_square_experts(tmp_path):
    tiny_moe("GptOss", intermediate_size=64).save_pretrained(tmp_path / "base")
    adapted = trained(opened(tmp_path / "base"), tmp_path / "adapter", **EXPERTS)
    check_merge(tmp_path, tmp_path / "base", adapted)


@pytest.mark.parametrize("name", ["llama", "tied"])
def test_added_tokens(tmp_path, name):
    base = saved(tmp_path / "base", name)
    model = opened(base)
    model.resize_token_embeddings(35, mean_resizing=False)
    adapted = trained(model, tmp_path / "adapter", True, target_modules=ATTENTION)
    for folder in (base, tmp_path / "adapter"):
        (folder / "tokenizer.json").write_text(json.dumps(folder.name))
    (base / "chat_template.jinja").write_text("kept")
    check_merge(tmp_path, base, adapted)
    assert (tmp_path / "merged" / "chat_template.jinja").read_text() == "kept"
    assert read_config(tmp_path / "merged")["tie_word_embeddings"] == (name == "tied")
    assert (tmp_path / "merged" / "tokenizer.json").read_text() == '"adapter"'
    assert not list((tmp_path / "merged").glob("adapter*"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_result_is_rounded_once_to_16_bits(tmp_path, dtype):
    base, adapter = saved(tmp_path / "base", dtype=dtype), tmp_path / "adapter"
    trained(opened(base), adapter, target_modules=ATTENTION)
    run("merge", base, adapter, tmp_path / "narrow")
    run("merge", base, adapter, tmp_path / "wide", "--dtype", "float32")
    narrow = torch.bfloat16 if dtype == torch.float32 else dtype
    expected = {key: tensor.to(narrow) for key, tensor in all_tensors(tmp_path / "wide").items()}
    torch.testing.assert_close(all_tensors(tmp_path / "narrow"), expected, rtol=0, atol=0)
    assert opened(tmp_path / "narrow").dtype == narrow


A = "base_model.model.model.layers.1.self_attn.q_proj.lora_A.weight"
B = A.replace("lora_A", "lora_B")
FAULTS = [
    ({"peft_type": "IA3"}, {}, "peft_type is IA3"),
    ({"alora_invocation_tokens": [1]}, {}, "alora_invocation_tokens"),
    ({"init_lora_weights": "pissa_niter_4"}, {}, "init_lora_weights=pissa_niter_4"),
    ({"r": 8}, {}, "its rank is 4"),
    ({"use_dora": True}, {}, "lora_magnitude_vector is missing"),
    ({}, {B: None}, "lora_B is missing"),
    ({}, {A: None, B: None}, "targets model.layers.1.self_attn.q_proj, but has nothing"),
    ({}, {A: torch.ones(4, 65)}, "a shape of [64, 65]"),
    ({}, {A: torch.ones(3, 64)}, "does not fit lora_A's"),
    ({}, {A: torch.full((4, 64), torch.nan)}, f"{A}: it holds a NaN"),
    ({}, {A.replace("lora_A", "lora_E"): torch.ones(1)}, "not a part of LoRA"),
    ({}, {"base_model.model.score.weight": torch.ones(2, 64)}, "has no score.weight"),
    (
        {},
        {A.replace("1", "2"): torch.ones(4, 64), B.replace("1", "2"): torch.ones(64, 4)},
        "has no weight for model.layers.2",
    ),
]


@pytest.mark.parametrize(("fields", "tensors", "cause"), FAULTS, ids=[f[2] for f in FAULTS])
def test_what_cannot_be_merged_is_named(tmp_path, capsys, fields, tensors, cause):
    base, adapter = saved(tmp_path / "base"), tmp_path / "adapter"
    trained(MODELS["llama"](), adapter, target_modules=ATTENTION)
    config, file = adapter / "adapter_config.json", adapter / "adapter_model.safetensors"
    config.write_text(json.dumps(json.loads(config.read_text()) | fields))
    save_file({k: t.clone() for k, t in (load_file(file) | tensors).items() if t is not None}, file)
    assert cause in refusal(capsys, "merge", base, adapter, tmp_path / "out")
    assert set(tmp_path.iterdir()) == {base, adapter}


def test_a_model_is_not_an_adapter(tmp_path, capsys):
    base, adapter = saved(tmp_path / "base"), tmp_path / "adapter"
    trained(MODELS["llama"](), adapter, target_modules=ATTENTION)
    assert "is not an adapter" in refusal(capsys, "merge", adapter, base, tmp_path / "out")
    assert "holds an adapter" in refusal(capsys, "quantize", adapter, tmp_path / "out")
