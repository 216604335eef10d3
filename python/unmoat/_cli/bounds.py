"""The relative errors, in norm, that products are held to."""

TOLERANCES = {"bfloat16": 5e-3, "float16": 1e-3, "float32": 1e-5}
ROUNDED_TOLERANCE = 1.5e-2  # with 8-bit activations
