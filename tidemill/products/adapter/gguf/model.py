"""Writing a whole model as GGUF in Q8_0. Four bits would round much of a merged adapter away."""

from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as Type

from tidemill.data.instructions.chat import Chat
from tidemill.products.adapter.gguf.tensors import Layout
from tidemill.products.adapter.gguf.vocabulary import add_vocabulary


def write_model(model: Any, chat: Chat, path: Path) -> None:
    """Write the model and its tokenizer as one GGUF file, a tensor at a time so as to need little more memory."""
    layout, tensors = Layout(model.config.to_dict()), {}
    for name, weight in model.named_parameters():  # without an output layer that is tied to the embeddings
        layer, _, part = name.rpartition(".")
        tensors[f"{layout.name_of(layer)}.{part}"] = layer, weight.detach()
    if model.config.rope_parameters["rope_type"] != "default":
        tensors["rope_freqs.weight"] = "", _rotary_slowdown(model)
    with closing(gguf.GGUFWriter(path, layout.architecture)) as writer:
        _add_dimensions(writer, model)
        add_vocabulary(writer, chat, model.config.vocab_size)
        for name, (_, weight) in tensors.items():
            kind = _type_of(weight)
            block, size = gguf.GGML_QUANT_SIZES[kind]
            writer.add_tensor_info(name, weight.shape, np.dtype("float32"), weight.numel() // block * size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for layer, weight in tensors.values():
            writer.write_tensor_data(gguf.quantize(layout.reordered(layer, weight).float().numpy(), _type_of(weight)))


def _type_of(weight: Any) -> Type:
    if weight.dim() == 1:
        return Type.F32
    return Type.F16 if weight.shape[-1] % gguf.GGML_QUANT_SIZES[Type.Q8_0][0] else Type.Q8_0


def _add_dimensions(writer: gguf.GGUFWriter, model: Any) -> None:
    config, head = model.config, model.model.layers[0].self_attn.head_dim
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config.vocab_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_rope_dimension_count(head)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)


def _rotary_slowdown(model: Any) -> torch.Tensor:
    """Return the factor by which RoPE scaling lowers each rotary frequency."""
    scaled = model.model.rotary_emb.inv_freq.float()
    plain = model.config.rope_parameters["rope_theta"] ** -(torch.arange(len(scaled)) / len(scaled))
    return plain / scaled
