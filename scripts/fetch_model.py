"""Downloads the weights of the first of the named hub models that can be had, and prints its name.

A folder stands for itself.
"""

import sys
from pathlib import Path

from huggingface_hub import snapshot_download


def main(*models: str) -> str | None:
    for model in models:
        try:
            if not Path(model).is_dir():
                print(f"Fetching {model}", file=sys.stderr)
                snapshot_download(model, allow_patterns=["config.json", "model*.safetensors"])
        except Exception as error:  # the hub's and its HTTP client's errors share no other base
            reason = str(error).strip().partition("\n")[0]
            print(f"Cannot fetch {model}: {reason}", file=sys.stderr)
        else:
            print(model)
            return None
    return 'No model could be fetched; name a folder with "make run MODELS=FOLDER"'


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
