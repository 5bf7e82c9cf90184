"""DeBERTa's attention to relative positions, in a form that traces and whose constants do not grow with length."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from transformers.models.deberta_v2 import modeling_deberta_v2 as deberta


@contextmanager
def traceable(model: Any, length: int) -> Iterator[None]:
    """Replace the scripted parts of every DeBERTa layer in the model, for inputs of this length."""
    layers = [each for each in model.modules() if isinstance(each, deberta.DisentangledSelfAttention)]
    if not layers:
        yield
        return
    width = layers[0].attention_head_size
    columns = _columns(layers[0], length) if layers[0].relative_attention else {}

    def scale(_: Any, factor: int) -> Any:
        return torch.tensor((width * factor) ** 0.5)

    def bias(layer: Any, query: Any, key: Any, _: Any, embeddings: Any, factor: int) -> Any:
        def scores(content: Any, projection: Any, kind: str) -> Any:
            table = projection(embeddings[: 2 * layer.pos_ebd_size]) / scale(None, factor)
            table = table.view(-1, layer.num_attention_heads, width).permute(1, 2, 0)
            return _by_pair(torch.bmm(content, table).index_select(-1, columns[kind]), length)

        shared, parts = layer.share_att_key, []
        if "c2p" in layer.pos_att_type:
            parts.append(scores(query, layer.key_proj if shared else layer.pos_key_proj, "c2p"))
        if "p2c" in layer.pos_att_type:
            parts.append(scores(key, layer.query_proj if shared else layer.pos_query_proj, "p2c").transpose(1, 2))
        return sum(parts[1:], parts[0]) if parts else None

    with (
        patch.object(deberta, "scaled_size_sqrt", scale),
        patch.object(deberta.DebertaV2Encoder, "get_rel_pos", lambda *_: None),
        patch.object(deberta.DisentangledSelfAttention, "disentangled_attention_bias", bias),
    ):
        yield


def _columns(layer: Any, length: int) -> dict[str, Any]:
    """Return the row of the relative embeddings for each distance, from `length - 1` down to its negative."""
    distances = torch.arange(length - 1, -length, -1)
    if layer.position_buckets > 0:
        distances = deberta.make_log_bucket_position(distances, layer.position_buckets, layer.max_relative_positions)
    span = layer.pos_ebd_size
    return {kind: (span + sign * distances.long()).clamp(0, 2 * span - 1) for kind, sign in (("c2p", 1), ("p2c", -1))}


def _by_pair(by_distance: Any, length: int) -> Any:
    """Rearrange attention scores from token by distance to token by token.

    Reading the rows one element short shifts each by one more than the last. The library gathers instead,
    with heads × length × length indices that every bucket of a package would have to store.
    """
    row = 2 * length - 2
    return by_distance.flatten(1)[:, length - 1 : length - 1 + length * row].reshape(-1, length, row)[..., :length]
