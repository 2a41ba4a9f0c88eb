"""The precisions in which a model can run. Nothing here imports JAX."""

# Each with the dtype of the states between layers.
PRECISIONS = {"float32": "float32", "bfloat16": "bfloat16", "int8": "float32"}
TRAINING_PRECISIONS = ("float32", "bfloat16")
