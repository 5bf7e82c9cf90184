"""A decoder's dimensions, read from its config.json without a model library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# Families differ in what they call a dimension.
_NAMES = {
    "width": ("hidden_size", "n_embd", "n_embed", "d_model"),
    "layers": ("num_hidden_layers", "n_layer", "n_layers", "num_layers"),
    "heads": ("num_attention_heads", "n_head", "n_heads", "num_heads"),
    "inner": ("intermediate_size", "ffn_hidden_size", "ffn_dim", "n_inner"),
    "positions": ("max_position_embeddings", "n_positions", "max_seq_len"),
    "experts": ("num_local_experts", "num_experts", "n_routed_experts"),
}


_MOST_UNPACKED_PARAMETERS = 2e9


@dataclass(frozen=True)
class Linear:
    """The size of one kind of linear layer in a model, and how many such layers there are."""

    name: str
    """The name that Llama gives the layer in this position."""
    inputs: int
    outputs: int
    count: int
    """How many such layers the whole model has."""

    @property
    def weights(self) -> int:
        return self.inputs * self.outputs


@dataclass(frozen=True)
class Shape:
    """The dimensions of a decoder model that its parameter count and its memory use follow from."""

    width: int
    layers: int
    vocabulary: int
    positions: int
    """The longest input; 0 when the config names none."""
    attention: int
    """The width of one token's queries, keys, values and their result together."""
    inner: int
    """The width of the feed-forward layers that one token passes through."""
    gated: bool
    saved_as: str
    """The type of the checkpoint's weights."""
    linears: tuple[Linear, ...]
    embeddings: int
    """The number of weights in the embeddings, and in the output layer if that is not tied to them."""
    experts: int
    """The number of weights in a mixture's experts, which bitsandbytes leaves unquantised."""

    @property
    def linear_weights(self) -> int:
        return sum(each.weights * each.count for each in self.linears)

    @property
    def parameters(self) -> int:
        return self.linear_weights + self.embeddings + self.experts


def shape_of(config: Mapping[str, Any]) -> Shape | None:
    """Return a model's dimensions from its config, or None if that lacks a width, a depth or a vocabulary."""
    text = config.get("text_config")
    config = {**config, **text} if isinstance(text, Mapping) else config
    width, layers, vocabulary = (_size(config, name) for name in ("width", "layers", "vocab_size"))
    if not (width and layers and vocabulary):
        return None
    activation = config.get("hidden_act") or config.get("activation_function")
    gated = activation in ("silu", "swish", "swiglu") or "gemma" in str(config.get("model_type"))
    inner = _size(config, "inner") or 4 * width
    experts, expert = _size(config, "experts"), _size(config, "moe_intermediate_size") or inner
    shared = _size(config, "shared_expert_intermediate_size") or _size(config, "n_shared_experts") * expert
    dense = min(_size(config, "first_k_dense_replace"), layers) if experts else layers
    attention, projections = _attention(config, width, layers)
    feed_forward = (*_feed_forward(width, inner, dense, gated), *_feed_forward(width, shared, layers - dense, gated))
    return Shape(
        width=width,
        layers=layers,
        vocabulary=vocabulary,
        positions=_size(config, "positions"),
        attention=attention,
        inner=shared + expert * (_size(config, "num_experts_per_tok") or 2) if experts else inner,
        gated=gated,
        saved_as=str(config.get("dtype") or config.get("torch_dtype") or "bfloat16"),
        linears=tuple(each for each in (*projections, *feed_forward) if each.weights and each.count),
        embeddings=vocabulary * width * (1 if config.get("tie_word_embeddings", True) else 2),
        experts=(layers - dense) * experts * width * expert * (3 if gated else 2),
    )


def _attention(config: Mapping[str, Any], width: int, layers: int) -> tuple[int, list[Linear]]:
    heads = _size(config, "heads") or 1
    if latent := _size(config, "kv_lora_rank"):  # keys and values, and perhaps queries, pass through a narrow layer
        rotary, plain, value = (_size(config, f"{part}_head_dim") for part in ("qk_rope", "qk_nope", "v"))
        queries, narrow = heads * (rotary + plain), _size(config, "q_lora_rank")
        sizes = [("q_proj", width, narrow), ("q_proj", narrow or width, queries), ("k_proj", width, latent + rotary)]
        keys = queries
        sizes += [("v_proj", latent, heads * (plain + value)), ("o_proj", heads * value, width)]
    else:
        head = _size(config, "head_dim") or width // heads
        one_key = config.get("multi_query") and not config.get("new_decoder_architecture")
        key_heads = 1 if one_key else _size(config, "num_key_value_heads") or _size(config, "num_kv_heads") or heads
        queries, keys = heads * head, key_heads * head
        sizes = [("q_proj", width, queries), ("k_proj", width, keys), ("v_proj", width, keys)]
        sizes += [("o_proj", queries, width)]
    return 2 * (queries + keys), [Linear(*size, layers) for size in sizes]


def _feed_forward(width: int, inner: int, count: int, gated: bool) -> list[Linear]:
    gate = [Linear("gate_proj", width, inner, count)] if gated else []
    return [*gate, Linear("up_proj", width, inner, count), Linear("down_proj", inner, width, count)]


def _size(config: Mapping[str, Any], name: str) -> int:
    """Return a dimension from the config under any of its names: the largest if it varies, and 0 if it is missing."""
    values = (config.get(each) for each in _NAMES.get(name, (name,)))
    sizes = (size for value in values for size in (value if isinstance(value, list) else [value]))
    return max((size for size in sizes if isinstance(size, int) and size > 0), default=0)


def stays_unpacked(shape: Shape | None) -> bool:
    """Return whether a CPU unpacks the model's 4-bit weights once. A larger one's are unpacked for every token."""
    return bool(shape and shape.parameters <= _MOST_UNPACKED_PARAMETERS)
