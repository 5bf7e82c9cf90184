"""A tiny Llama with random weights and a real tokenizer, for tests that train many times."""

import pytest

from tests.support.pdfs import prose, write_corpus

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
STUDY_MIX = {"continuation": 0.5, "qa": 0.4, "grounded": 0.1}
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_tiny_llama(folder, seed=0):
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<|im_start|>", "<|im_end|>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    bpe.train_from_iterator([prose(0, 500)], trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token="<|im_end|>", chat_template=_TEMPLATE)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.1,
        bos_token_id=0,
        eos_token_id=1,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return save_tiny_llama(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture
def adapter_project(project, tiny_llama):
    """Four PDFs, and settings under which the tiny model passes its gates in a few steps."""
    write_corpus(project.folder / "pdfs")
    project.plain_pdfs = True
    return project.configure(
        products=["adapter"],
        embedder={"model": project.folder / "no-embedder"},  # so that its index is for BM25 alone, and quick
        reranker={"model": project.folder / "no-reranker"},
        instructions={"passage_tokens": 64, "overlap_tokens": 16, "mix": STUDY_MIX, "reader": "", "questions": 24},
        answering={"judged_answers": 1},
        # Random weights cannot learn to read, and whether they say anything at all is chance.
        gates={"qlora_adapter": {"answers_better_than_base": "off", "answers_are_sound": "warn"}},
        adapter={
            "base_model": tiny_llama,
            "compute_dtype": "float32",  # the same on every CPU
            "max_steps": 12,
            "max_length": 512,
            "learning_rate": 0.01,
            "eval_steps": 6,
            "max_new_tokens": 16,
            "min_validation_tokens": 16,
            "max_general_loss_rise": 1.0,  # random weights have no general ability to keep
            "max_release_loss_rise": 0.2,
        },
    )
