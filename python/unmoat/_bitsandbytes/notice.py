"""How the plug-in is refused, and how it says that it is not serving."""

import logging
import os
import warnings

VARIABLE = "UNMOAT_BITSANDBYTES"

reasons: list[str] = []  # that have been given


def is_wanted() -> bool:
    return os.environ.get(VARIABLE) != "0"


def stand_aside(reason: object) -> None:
    reasons.append(str(reason))
    message = (
        f"Unmoat leaves bitsandbytes to its own kernels: {reason}. {VARIABLE}=0 silences this."
    )
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    except RuntimeWarning:  # warnings are errors here, but the program worked without us
        logging.getLogger("unmoat").warning(message)
