"""The `bitsandbytes.backends` entry point. It is outside `unmoat`, whose own import can fail."""

import logging


def register() -> None:
    """An exception here would fail `import bitsandbytes`."""
    try:
        from unmoat import _bitsandbytes
    except Exception as error:
        logging.getLogger("unmoat").warning(
            "Unmoat leaves bitsandbytes to its own kernels: it cannot be imported: %s", error
        )
    else:
        _bitsandbytes.register()
