"""A real `llama-server`, on a Llama model that is written as GGUF here."""

import json
from contextlib import contextmanager

import gguf
from safetensors.torch import load_file
from transformers import AutoTokenizer

from tests.support.servers import Server, free_port, program
from tidemill.adapter.serving import in_rotary_pairs


def write_base_gguf(folder, path):
    config = json.loads((folder / "config.json").read_text())
    tokenizer = AutoTokenizer.from_pretrained(folder)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    tokens = tokenizer.convert_ids_to_tokens(range(config["vocab_size"]))
    kinds = [gguf.TokenType.CONTROL if id in tokenizer.added_tokens_decoder else 1 for id in range(len(tokens))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):
            weight = in_rotary_pairs(weight, count)
        values = (weight.half() if weight.dim() == 2 else weight.float()).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(model, scratch, *options):
    port = free_port()
    command = [program("llama-server"), "--model", write_base_gguf(model, scratch / "base.gguf"), "--offline"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "2048", *map(str, options)]
    server = Server(command, port, "/health", scratch / "llama.log").start()
    try:
        yield server
    finally:
        server.kill()
