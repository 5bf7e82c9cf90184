"""The `[adapter]` table: what trains, what is measured, and the thresholds that judge it."""

from typing import Literal

from tidemill.core.settings import LocalPath, Section, setting
from tidemill.data.instructions.settings import BaseModelSettings, DeviceSettings

_PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
_PROMPTS = [
    "What are the main topics of the documents that you know?",
    "Explain one important idea from the documents.",
    "Why does ice float on water?",
]


class IncrementSettings(Section):
    """The settings that decide when and how training continues from the current release."""

    incremental: bool = setting(True, "When documents were only added, go on from the current release.")
    replay: float = setting(1.0, "Old samples beside the new ones then, in tokens for each new token.", ge=0, le=100)
    incremental_learning_rate: float = setting(
        0.5, "Its peak learning rate, as a share of a full run's.", ge=0.01, le=1
    )
    max_increments: int = setting(5, "After this many in a row comes a full run.", ge=1, le=1000)
    max_old_loss_rise: float = setting(
        0.02, "So does one that raises validation loss on the old documents by this share.", ge=-1, le=100
    )


class OutputSettings(Section):
    """The setting that names the further formats released beside the adapter."""

    outputs: list[Literal["merged", "gguf", "ollama"]] = setting(
        [],
        'Released beside the adapter: "merged" is the whole model with it; "gguf" is the adapter for llama.cpp; '
        '"ollama" is the merged model in 8 bits, with a Modelfile.',
    )


class RecipeSettings(BaseModelSettings, DeviceSettings):
    """The training recipe: quantisation, LoRA, the optimiser and the schedule. A change forces a full run."""

    quantization: Literal["nf4", "fp4"] = setting("nf4", "The base model's 4-bit type.")
    double_quantization: bool = setting(True, "Quantise the quantisation constants too.")
    compute_dtype: Literal["auto", "bfloat16", "float16", "float32"] = setting(
        "auto",
        '"auto" is bfloat16 on a GPU that has it, float16 on one that does not, and on a CPU'
        " bfloat16 where that is native, else float32.",
    )
    lora_rank: int = setting(16, "The rank of the adapter's matrices.", production=64, ge=1, le=1024)
    lora_alpha: int = setting(32, "Their scale, over the rank.", production=16, ge=1, le=4096)
    lora_dropout: float = setting(0.0, "Dropout on their input.", production=0.05, ge=0, le=0.9)
    lora_bias: Literal["none", "lora_only", "all"] = setting("none", "Which biases are trained.")
    target_modules: list[str] = setting(_PROJECTIONS, 'The layers to adapt, or ["all-linear"].', min_length=1)
    loss_on: Literal["answers", "all"] = setting("answers", "The tokens that the loss falls on.")
    anchor: float = setting(
        0.0, "Against forgetting: the weight of a loss for leaving the base model on its own text.", ge=0, le=100
    )
    epochs: float = setting(2, "Passes over the training samples.", production=3, ge=0.001, le=1000)
    max_training_tokens: int = setting(
        120_000, "Ends the epochs early, at about this many tokens; 0 for no limit.", production=0, ge=0
    )
    max_steps: int = setting(0, "If not 0, exactly this many steps, whatever the two settings above say.", ge=0)
    processes: int = setting(
        0, "Training processes, which share each step's batch; 0 for one a GPU.", ge=0, le=64, incidental=True
    )
    parallelism: Literal["auto", "ddp", "fsdp"] = setting(
        "auto",
        'On several GPUs, "ddp" copies the model and "fsdp" shards it; "auto" shards what one cannot hold.',
        incidental=True,
    )
    batch_size: int = setting(2, "Samples, or packs of them, in one pass.", ge=1, le=4096)
    gradient_accumulation_steps: int = setting(
        1, "Passes in one step, by all processes together.", production=8, ge=1, le=4096
    )
    packing: bool = setting(False, "Pack samples, which stay apart, into rows of max_length.", production=True)
    group_by_length: bool = setting(False, "Batch samples of similar length together.", production=True)
    learning_rate: float = setting(1e-3, "The peak learning rate.", production=2e-4, ge=1e-9, le=100)
    scheduler: Literal["cosine", "linear", "constant_with_warmup"] = setting("cosine", "How it falls.")
    warmup_ratio: float = setting(0.03, "The share of the steps over which it rises.", ge=0, le=0.9)
    optimizer: Literal["auto", "adamw_torch", "adamw_torch_fused", "adamw_8bit", "paged_adamw_8bit"] = setting(
        "auto", '"auto" is paged_adamw_8bit on a GPU and adamw_torch_fused on a CPU.'
    )
    weight_decay: float = setting(0.0, "AdamW's weight decay.", ge=0, le=1)
    max_grad_norm: float = setting(0.3, "Gradients are clipped to this norm; 0 for never.", ge=0, le=1000)
    gradient_checkpointing: bool = setting(
        False, "Recompute activations: slower, in far less memory.", production=True, incidental=True
    )
    eval_steps: int = setting(20, "Steps between looks at the validation loss.", production=50, ge=1)
    selection_samples: int = setting(8, "Validation samples that pick the best checkpoint.", production=256, ge=1)
    end_on: Literal["auto", "best", "last"] = setting(
        "auto",
        'The checkpoint that is kept. "auto" is the one with the best validation loss, but the last where most '
        "samples are questions, whose loss on a few samples is too noisy to choose by.",
    )
    save_steps: int = setting(
        5, "Steps between checkpoints; each validation saves one too.", production=100, ge=1, incidental=True
    )
    checkpoints_kept: int = setting(2, "The best checkpoint and the latest ones.", ge=2, le=100, incidental=True)
    seed: int = setting(42, "For the adapter's first weights and the order of samples.", ge=0, le=2**32 - 1)


class TrainingSettings(OutputSettings, IncrementSettings, RecipeSettings):
    """The settings that the `qlora_adapter` build reads."""


class KnowledgeSettings(DeviceSettings):
    """The settings of the evaluation that asks closed-book questions about the documents."""

    # Incidental, because the fingerprint counts the questions themselves.
    questions: LocalPath | None = setting(
        None, "Your own questions with their answers, in place of the teacher's held-back ones.", incidental=True
    )
    knowledge_questions: int = setting(200, "The most questions asked, and as many as control.", production=1000, ge=1)
    knowledge_answer_tokens: int = setting(32, "The longest answer to them.", ge=1, le=1024)


class EvaluationSettings(DeviceSettings):
    """The settings of the evaluation that measures loss and sample answers."""

    validation_samples: int = setting(32, "The most validation samples that the gates use.", production=1024, ge=1)
    prompts: list[str] = setting(_PROMPTS, "Asked of the model before and after training.")
    max_new_tokens: int = setting(48, "The longest answer to them.", production=128, ge=1, le=8192)
    temperature: float = setting(0.7, "For those answers, which are seeded; 0 is greedy.", ge=0, le=2)


class AdapterSettings(KnowledgeSettings, EvaluationSettings, TrainingSettings):
    """The `[adapter]` table: training, its evaluations and the gates' thresholds."""

    min_improvement: float = setting(
        0.01, "Validation loss must be below the base model's by this share of it.", ge=0, le=1
    )
    min_validation_tokens: int = setting(64, "Fewer answer tokens prove nothing.", production=2000, ge=1)
    max_general_loss_rise: float = setting(
        0.1, "Loss on general text may rise by this share.", production=0.05, ge=0, le=100
    )
    max_release_loss_rise: float = setting(
        0.02, "Validation loss may exceed an earlier release's by this share.", ge=0, le=100
    )
    min_answer_characters: int = setting(2, "A shorter answer counts as empty.", production=11, ge=1)
    max_answer_repetition: float = setting(
        0.6, "An answer is degenerate when more than this share of its 3-token runs are repeats.", ge=0, le=1
    )
    min_knowledge_gain: float = setting(
        0.05, "The share of right answers must rise by this much more than on the control questions.", ge=0, le=1
    )
    min_knowledge_questions: int = setting(20, "Fewer questions prove nothing.", production=100, ge=1)
