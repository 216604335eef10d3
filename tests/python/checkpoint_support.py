"""Runs the checkpoint commands, and loads what they write."""

import torch
import transformers
from safetensors.torch import load_file

from model_support import IDS, read_config, tiny_moe
from support import tiny_gpt2, tiny_llama
from unmoat._cli import main


def tiny_t5():
    sizes = {"d_model": 64, "d_kv": 32, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=32, decoder_start_token_id=0, **sizes)
    return transformers.T5ForConditionalGeneration(config).eval()


def tiny_tied(family="Qwen2", **changes):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 2, "head_dim": 32}
    sizes |= {"num_key_value_heads": 1, **changes}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=32,
        num_hidden_layers=2,
        initializer_range=0.1,
        tie_word_embeddings=True,
        **sizes,
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


MODELS = {
    "llama": tiny_llama,
    "tied": tiny_tied,
    "gpt2": tiny_gpt2,
    "t5": tiny_t5,
    "qwen3_moe": lambda: tiny_moe("Qwen3Moe"),
    "mixtral": lambda: tiny_moe("Mixtral"),
    "gpt_oss": lambda: tiny_moe("GptOss"),
}


def saved(folder, name="llama", dtype=torch.float32, **options):
    MODELS[name]().to(dtype).save_pretrained(folder, **options)
    return folder


def run(*argv):
    assert main(list(map(str, argv))) == 0


def refusal(capsys, *argv):
    capsys.readouterr()
    assert main(list(map(str, argv))) == 1
    (line,) = capsys.readouterr().err.splitlines()
    return line


def opened(folder, **options):
    """By transformers, which must find every weight and none besides."""
    kind = getattr(transformers, read_config(folder)["architectures"][0])
    model, report = kind.from_pretrained(
        folder, device_map={"": "cpu"}, output_loading_info=True, **options
    )
    assert not any(report.values()), report
    return model


@torch.no_grad()
def outputs(model):
    inputs = {"decoder_input_ids": IDS} if model.config.is_encoder_decoder else {}
    return model.eval()(input_ids=IDS, **inputs).logits


def all_tensors(folder):
    return {k: v for file in folder.glob("*.safetensors") for k, v in load_file(file).items()}
