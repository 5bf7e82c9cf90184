"""Tiny cross-encoders with random weights, and a project that reranks with them."""

from functools import cache

from tests.support.pdfs import prose
from tidemill.core.files import write_jsonl
from tidemill.data.retrieval.beir import Beir, write_beir

PAIRS = [(prose(f"q{number}", 1), prose(number, 1 + number % 4)) for number in range(12)]


def save_cross_encoder(folder, family="bert", labels=1, edit=None, **config):
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    tokenizer = _tokenizer(family)
    tokenizer.save_pretrained(folder)
    shape = {
        "vocab_size": 400,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "max_position_embeddings": 66,
        "type_vocab_size": 1 if family == "xlm-roberta" else 2,
        "initializer_range": 0.2,
    }
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(
        AutoConfig.for_model(family, num_labels=labels, pad_token_id=1, **shape | config)
    )
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:  # biases and norms start alike, which would hide one taken for another
                weight += 0.1 * torch.randn_like(weight)
        if edit:
            edit(model)
    model.save_pretrained(folder)
    return folder


@cache
def _tokenizer(family):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    words = ["<s>", "<pad>", "</s>", "<unk>", ".", *sorted(set(prose(0, 500).replace(".", "").split()))]
    backend = Tokenizer(models.WordLevel({word: id for id, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    typed = family != "xlm-roberta"
    backend.post_processor = processors.TemplateProcessing(
        pair="<s> $A </s> $B:1 </s>:1" if typed else "<s> $A </s> </s> $B </s>",
        special_tokens=[("<s>", 0), ("</s>", 2)],
    )
    inputs = ["input_ids", "attention_mask", *["token_type_ids"] * typed]
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", model_input_names=inputs)


def pytorch_logits(folder, pairs):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    batch = AutoTokenizer.from_pretrained(folder)(pairs, padding=True, return_tensors="pt")
    with torch.no_grad():
        return AutoModelForSequenceClassification.from_pretrained(folder)(**batch).logits.numpy()


def with_reranker(project, model, **reranker):
    """A BEIR folder and pairs of the user's own, so that no PDF is read; and limits that a random model meets."""
    folder = project.folder / "beir"
    if not folder.exists():
        folder.mkdir()
        corpus = {f"p{number}": prose(f"p{number}", 1 + number % 4) for number in range(60)}
        queries = {f"q{number}": corpus[f"p{number}"].split(".")[0] for number in range(40)}
        write_beir(folder, Beir(corpus, queries, {id: {f"p{id[1:]}": 1} for id in queries}), {})
        write_jsonl(project.folder / "pairs.jsonl", ({"query": query, "passage": text} for query, text in PAIRS))
    limits = {"tuning_spearman": 0.9, "min_spearman": 0.9, "min_top1_agreement": 0.6, "max_ndcg_drop": 0.1}
    return project.configure(
        products=["reranker"],
        calibration={"mix": {"pairs": {"sources": ["beir/corpus.jsonl"]}}, "pairs_source": "pairs.jsonl", "samples": 4},
        benchmark={"source": "beir", "tuning_queries": 10},
        reranker={"model": model, "threads": 1, "max_size_ratio": 0.6, **limits, **reranker},
    )
