"""Tiny embedding models with random weights and a real tokenizer."""

from tests.support.pdfs import prose
from tidemill.core.files import write_json

QUERY_PROMPT = "Instruct: find the passage\nQuery:"
EOS = 0


def save_tiny_embedder(folder, family="Qwen3", **changes):
    """Qwen3 is laid out as Qwen3-Embedding is: a causal architecture's name, bare weight names, last-token pooling.

    The other families have no sentence-transformers files.
    """
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<eos>", "<pad>"], initial_alphabet=alphabet, show_progress=False)
    bpe.train_from_iterator([prose(0, 200)], trainer)
    bpe.post_processor = processors.TemplateProcessing(single="$A <eos>", special_tokens=[("<eos>", EOS)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="<eos>", pad_token="<pad>")
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    if family == "Qwen3":
        shape |= {"num_key_value_heads": 1, "head_dim": 32, "initializer_range": 0.035}  # or its MLP hardly counts
    config = getattr(transformers, f"{family}Config")(vocab_size=len(tokenizer), pad_token_id=1, **shape | changes)
    torch.manual_seed(0)
    getattr(transformers, f"{family}Model")(config).to(torch.bfloat16).save_pretrained(folder)
    if family == "Qwen3":
        config.architectures = ["Qwen3ForCausalLM"]
        config.save_pretrained(folder)
        kinds = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
        modules = [
            {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for at, (kind, path) in enumerate(kinds.items())
        ]
        write_json(folder / "modules.json", modules)
        (folder / "1_Pooling").mkdir()
        pooling = {"pooling_mode_mean_tokens": False, "pooling_mode_lasttoken": True}
        write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": config.hidden_size, **pooling})
        write_json(folder / "config_sentence_transformers.json", {"prompts": {"query": QUERY_PROMPT, "document": ""}})
    return folder
