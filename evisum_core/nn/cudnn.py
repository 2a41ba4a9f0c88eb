"""cuDNN's flash attention, for NVIDIA GPUs. It never stores the attention weights."""

import jax
import jax.numpy as jnp
from jax import Array

# cuDNN's gradient under a mask rejects odd lengths, and can be NaN if the last tile of 128 keys is not full:
# https://github.com/pytorch/pytorch/issues/196678
_QUERY_MULTIPLE, KEY_MULTIPLE = 2, 128
_HEAD_SIZES = range(8, 129, 8)


def supports_head_size(head_size: int) -> bool:
    return head_size in _HEAD_SIZES


def attend_with_cudnn(queries: Array, keys: Array, values: Array, mask: Array) -> Array:
    """Computes masked attention. Under a mesh, each device takes its own examples.

    Args:
        queries: bfloat16 [B, Q, heads, head size].
        keys: [B, L, heads, head size].
        values: Like `keys`.
        mask: bool [B or 1, Q or 1, L], True on visible keys.

    Returns:
        An array like `queries`.
    """
    attend = _attend
    if (mesh := jax.sharding.get_abstract_mesh()).size > 1:  # cuDNN's own partitioning defeats the compilation cache.
        attend = jax.shard_map(
            attend, in_specs=jax.P(mesh.axis_names), out_specs=jax.P(mesh.axis_names), check_vma=False
        )
    return attend(queries, keys, values, jnp.broadcast_to(mask, (len(queries), *mask.shape[1:])))


def _attend(queries: Array, keys: Array, values: Array, mask: Array) -> Array:
    query_count = queries.shape[1]
    queries, mask = _pad_axis(queries, 1, _QUERY_MULTIPLE), _pad_axis(mask, 2, KEY_MULTIPLE)
    keys, values = (_pad_axis(x, 1, KEY_MULTIPLE) for x in (keys, values))
    mask = jnp.pad(mask, [(0, 0), (0, queries.shape[1] - mask.shape[1]), (0, 0)], "edge")
    key_lengths = jnp.where(mask, jnp.arange(1, mask.shape[2] + 1, dtype=jnp.int32), 1).max((1, 2))
    output = jax.nn.dot_product_attention(
        queries, keys, values, mask=mask[:, None], key_value_seq_lengths=key_lengths, implementation="cudnn"
    )
    return output[:, :query_count]


def _pad_axis(x: Array, axis: int, multiple: int) -> Array:
    return jnp.pad(x, [(0, -size % multiple * (index == axis)) for index, size in enumerate(x.shape)])
