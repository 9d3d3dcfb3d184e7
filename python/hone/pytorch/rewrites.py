"""Plain forms of the operators that PyTorch's exporter lacks, or writes in a way that Hone does not read."""

import itertools
import math

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.nn import functional

from hone.pytorch.forms import formula_of
from hone.pytorch.partition import is_item

aten = torch.ops.aten
# The `mask_type` of a mask with a row for each sequence. The others broadcast against the scores as they are.
MASK_OF_KEYS = 1


def split_by_slices(tensor: Tensor, lengths: int | list[int], dim: int = 0) -> list[Tensor]:
    """The exporter writes a split as a sequence of tensors, which Hone does not have."""
    lengths = [piece.shape[dim] for piece in tensor.split(lengths, dim)]
    starts = itertools.accumulate(lengths, initial=0)
    return [tensor.narrow(dim, start, length) for start, length in zip(starts, lengths, strict=False)]


def unbind_by_slices(tensor: Tensor, dim: int = 0) -> list[Tensor]:
    return [tensor.select(dim, at) for at in range(tensor.shape[dim])]


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    """The fused form that `nn.MultiheadAttention` takes in inference. Its mask is set where a key is hidden."""
    q, k, v = (
        functional.linear(each, qkv_weight[start : start + width], qkv_bias[start : start + width])
        .unflatten(-1, (heads, -1))
        .transpose(1, 2)
        for each, start in zip((query, key, value), range(0, 3 * width, width), strict=True)
    )
    scores = q @ k.transpose(2, 3) / math.sqrt(width // heads)
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == MASK_OF_KEYS else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    shares = scores.softmax(-1)
    result = functional.linear((shares @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, (shares.mean(1) if average_attn_weights else shares) if need_weights else None


def encoder_layer(x: Tensor, width: int, heads: int, *rest: Tensor) -> Tensor:
    """Likewise for `nn.TransformerEncoderLayer`."""
    attention, (use_gelu, norm_first, epsilon), norms, dense = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(y: Tensor) -> Tensor:
        qkv_weight, qkv_bias, out_weight, out_bias = attention
        return multi_head_attention(
            y, y, y, width, heads, qkv_weight, qkv_bias, out_weight, out_bias, mask, False, False, mask_type
        )[0]

    def feed_forward(y: Tensor) -> Tensor:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *dense[:2])), *dense[2:])

    for block, norm in ((attend, norms[:2]), (feed_forward, norms[2:])):
        if norm_first:
            x = x + block(functional.layer_norm(x, (width,), *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), (width,), *norm, epsilon)
    return x


REPLACEMENTS = {
    # The operand of a view may have other strides here than where it was traced.
    aten.view.default: aten.reshape.default,
    aten._unsafe_view.default: aten.reshape.default,
    aten.split.Tensor: split_by_slices,
    aten.split_with_sizes.default: split_by_slices,
    aten.unsafe_split.Tensor: split_by_slices,
    aten._native_multi_head_attention.default: multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: encoder_layer,
    aten.unbind.int: unbind_by_slices,
}


def as_written(graph: Graph, node: Node, copy: Node) -> Node:
    """Undoes what tracing has chosen for PyTorch's own kernels."""
    copy.target = REPLACEMENTS.get(copy.target, copy.target)
    if copy.target is aten._scaled_dot_product_flash_attention_for_cpu.default and all(
        is_item(user) and (user.args[1] == 0 or not user.users) for user in node.users
    ):
        copy.kwargs = dict(zip(("dropout_p", "is_causal"), copy.args[3:], strict=False)) | copy.kwargs
        copy.target, copy.args = aten.scaled_dot_product_attention.default, copy.args[:3]
        heads = [formula_of(operand.meta["val"].shape[1]) for operand in node.args[:2]]
        copy.kwargs = {**copy.kwargs, "enable_gqa": heads[0] != heads[1]}
        return graph.call_function(tuple, ([copy, None],))
    return copy
