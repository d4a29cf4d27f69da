"""The packages of the `radio` extra, which training and export need. Keras runs on JAX."""

import os
import sys

if "keras" not in sys.modules:
    os.environ["KERAS_BACKEND"] = "jax"

try:
    import hgq
    import hgq.constraints
    import hls4ml
    import jax
    import jax.numpy as jnp
    import keras
except ModuleNotFoundError as error:
    raise ImportError(
        f"training and export need {error.name}: pip install 'unhelix[radio]'"
    ) from error

if keras.backend.backend() != "jax":
    raise ImportError("unhelix.radio needs Keras on JAX: set KERAS_BACKEND=jax before importing it")

__all__ = ["hgq", "hls4ml", "jax", "jnp", "keras"]
