"""An ordinary QLoRA program: it fine-tunes a small model, saves, reloads and generates.

Nothing here names Unmoat. Once that is installed, bitsandbytes runs on its kernels; set
UNMOAT_BITSANDBYTES=0 to compare. Usage: qlora_plugin.py ADAPTER_FOLDER [MODEL]
"""

import sys
from typing import Any

import bitsandbytes as bnb
import torch
from peft import LoraConfig, PeftModel, get_peft_model, prepare_model_for_kbit_training
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

QUESTION, ANSWER = "What guards the castle?", "A moat full of sleepy otters."

folder = sys.argv[1]
name = sys.argv[2] if len(sys.argv) > 2 else "HuggingFaceTB/SmolLM2-135M-Instruct"
device = "cuda" if torch.cuda.is_available() else "cpu"
dtype = torch.bfloat16 if device == "cuda" else torch.float32
torch.manual_seed(0)


def load_base() -> Any:
    config = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    return AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype, quantization_config=config, device_map={"": device}
    )


tokenizer = AutoTokenizer.from_pretrained(name)
prompt = tokenizer(f"Question: {QUESTION}\nAnswer:", return_tensors="pt").to(device)
reply = tokenizer(f" {ANSWER}{tokenizer.eos_token}", add_special_tokens=False, return_tensors="pt")
tokens = torch.cat([prompt.input_ids, reply.input_ids.to(device)], dim=1)
labels = tokens.clone()
labels[:, : prompt.input_ids.shape[1]] = -100

base = prepare_model_for_kbit_training(load_base(), use_gradient_checkpointing=False)
model = get_peft_model(base, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")).train()
optimizer = bnb.optim.AdamW8bit([p for p in model.parameters() if p.requires_grad], lr=1e-3)
for step in range(12):
    loss = model(tokens, labels=labels, use_cache=False).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}: loss {loss.item():.3f}")
model.save_pretrained(folder)

reloaded = PeftModel.from_pretrained(load_base(), folder)
output = reloaded.generate(**prompt, max_new_tokens=16, do_sample=False)
print(tokenizer.decode(output[0], skip_special_tokens=True))
