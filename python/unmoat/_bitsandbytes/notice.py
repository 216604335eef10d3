"""How the plug-in says that it is not serving."""

import logging
import warnings

reasons: list[str] = []  # that have been given


def stand_aside(reason: object) -> None:
    reasons.append(str(reason))
    message = (
        f"Unmoat leaves bitsandbytes to its own kernels: {reason}. "
        "UNMOAT_BITSANDBYTES=0 silences this."
    )
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    except RuntimeWarning:  # warnings are errors here, but the program worked without us
        logging.getLogger("unmoat").warning(message)
