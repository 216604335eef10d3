"""`unmoat merge`: a LoRA adapter into its decoded base model."""

import argparse
from pathlib import Path

from unmoat._checkpoints.adapter import open_adapter
from unmoat._checkpoints.decoding import dense_config, dense_step, model_dtype
from unmoat._checkpoints.layout import find_layout
from unmoat._checkpoints.merging import Merge
from unmoat._checkpoints.reading import Checkpoint, open_checkpoint
from unmoat._checkpoints.staging import check_free
from unmoat._checkpoints.weights import find_weights
from unmoat._checkpoints.writing import Step, write_checkpoint

_TOKENIZER_FILES = (
    "added_tokens",
    "additional_chat_templates",
    "chat_template",
    "merges",
    "special_tokens",
    "spiece",
    "tokenizer",
    "vocab",
)


def _companions(base: Checkpoint, adapter: Checkpoint) -> dict[str, Path]:
    """Training may have added tokens or a chat template, so the adapter's tokenizer wins."""
    files = base.companions()
    own = {n: file for n, file in adapter.companions().items() if n.startswith(_TOKENIZER_FILES)}
    # These are a whole tokenizer, which the base's other files could contradict.
    if "tokenizer.json" in own and "tokenizer_config.json" in own:
        files = {n: file for n, file in files.items() if not n.startswith(_TOKENIZER_FILES)}
    return files | own


def run(arguments: argparse.Namespace) -> int:
    check_free(arguments.destination)
    adapter, base = open_adapter(arguments.adapter), open_checkpoint(arguments.base)
    weights = find_weights(base)
    layout = find_layout(base, weights)
    merge = Merge(base, weights, layout, adapter)
    is_half = model_dtype(base.config, weights) == "float16"
    dtype = arguments.dtype or ("float16" if is_half else "bfloat16")

    steps: list[Step] = []
    for key, weight in merge.weights.items():
        step = dense_step(weight, layout, dtype, merge.changes.get(key, ()))
        # Whatever comes from the adapter goes into the base's shards.
        place = weights[key].parts[0] if key in weights else steps[-1].source
        steps.append(step._replace(source=place))
    config, companions = dense_config(merge.config, dtype), _companions(base, adapter.files)
    size = write_checkpoint(arguments.destination, steps, config, companions)
    print(
        f"{arguments.destination}: {len(merge.changes)} weights merged and "
        f"{len(adapter.replacements)} replaced; {size / 1e6:.1f} MB of {dtype}"
    )
    return 0
