"""Few plans that between them hold every pair of features that meshplan lets a plan combine on one Hopper GPU."""

import functools
import itertools
import json
import random
import subprocess

# The first level of each feature is the plain one.
FEATURES = {
    "task": ["pretrain", "benchmark", "sft", "lora"],
    "model": ["dense", "moe"],
    "packing": ["packed", "unpacked"],
    "routing": ["natural", "token-drop"],
    "precision": ["bf16", "fp8-cs", "fp8-ds", "fp8-ss"],
    "fsdp": ["no-fsdp", "fsdp", "double-buffer"],
    "memory": ["kept", "recompute-layers", "recompute-mlp", "recompute-norm", "offload"],
    "graphs": ["no-graphs", "graph-layers", "graph-attention", "graph-mlp", "graph-iteration"],
    "optimizer": ["distributed", "replicated", "precision-aware", "bf16-moments"],
    "gradients": ["fp32-grads", "bf16-grads"],
    "run": ["unbroken", "resumed"],
}
PLAIN = {feature: levels[0] for feature, levels in FEATURES.items()}
# These change what is learned. Rows that agree on them should end with the same loss.
TRAINING = ("task", "model", "packing")
STEPS = 16

DENSE = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "torch_dtype": "bfloat16",
    "vocab_size": 512,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000.0,
    "initializer_range": 0.04,
    "tie_word_embeddings": False,
}
MIXTRAL = {"model_type": "mixtral", "architectures": ["MixtralForCausalLM"], "num_local_experts": 4}
QWEN = {"model_type": "qwen3_moe", "architectures": ["Qwen3MoeForCausalLM"], "num_experts": 4, "norm_topk_prob": True}
# No family with experts is small and can be imported by both.
CONFIGS = {
    "dense": DENSE,
    "moe-nemo2": DENSE | MIXTRAL | {"num_experts_per_tok": 2},
    "moe-bridge": DENSE | QWEN | {"num_experts_per_tok": 2, "moe_intermediate_size": 256, "head_dim": 64},
}


def keys_of_levels(row):
    moe = row["model"] == "moe"
    return {
        "unpacked": {"packed_sequences": False},
        "token-drop": {"moe_routing": "token-drop"},
        "fsdp": {"fsdp": True},
        "double-buffer": {"fsdp": True, "fsdp_double_buffer": True},
        "recompute-layers": {"recompute_layers": 3},
        "recompute-mlp": {"recompute_modules": ["moe" if moe else "mlp"]},
        "recompute-norm": {"recompute_modules": ["layernorm", "moe_act" if moe else "core_attn"]},
        "offload": {"offload_layers": 2},
        "graph-layers": {"cuda_graphs": True},
        "graph-attention": {"cuda_graphs": True, "cuda_graph_scope": ["attn"]},
        "graph-mlp": {"cuda_graphs": True, "cuda_graph_scope": ["moe_router", "moe_preprocess"] if moe else ["mlp"]},
        "graph-iteration": {"cuda_graphs": True, "cuda_graph_scope": ["full_iteration"]},
        "replicated": {"distributed_optimizer": False},
        "precision-aware": {"precision_aware_optimizer": True},
        "bf16-moments": {"precision_aware_optimizer": True, "adam_moments": "bf16"},
        "bf16-grads": {"grad_reduce_in_fp32": False},
        "resumed": {"steps_per_job": STEPS // 2},
    }


def plan_of(trainer, row, folder):
    target, release = trainer.split("-")
    experts = "moe-nemo2" if target == "nemo2" else "moe-bridge"
    weights = str(folder / "models" / (experts if row["model"] == "moe" else "dense"))
    data = {"pretrain": str(folder / "text"), "benchmark": "mock"}.get(row["task"], str(folder / "examples"))
    plan = {
        "model": {"hf_config": weights, "hf_id": weights},
        "target": target,
        "release": release,
        "task": "pretrain" if row["task"] == "benchmark" else row["task"],
        "gpu": "h100",
        "gpus": 1,
        "gpus_per_node": 1,
        "precision": row["precision"],
        "data": data,
        "tokenizer": "model",
        "seq_len": 256,
        "global_batch": 4,
        "steps": STEPS,
        "learning_rate": 0.003 if row["task"] == "lora" else 0.001,
    }
    if row["task"] == "benchmark":  # mock tokens are random, so all that can be learned is which never come
        plan["model"]["vocab_size"] = 2048
    else:
        plan |= {"eval_interval": 6, "eval_batches": 1}
    if release >= "26.12":  # Megatron takes Transformer Engine's fused loss only from version 2.19 on
        plan["cross_entropy"] = "native"
    for level in row.values():
        plan |= keys_of_levels(row).get(level, {})
    return plan


def is_meaningful(row):
    return (
        (row["packing"] == "packed" or row["task"] in ("sft", "lora"))
        and (row["routing"] == "natural" or row["model"] == "moe")
        and (row["run"] == "unbroken" or row["task"] != "benchmark")
    )


def pairs_in(row):
    """The plain packing and routing mean nothing to a row that has no examples or no experts."""
    idle = [] if row["task"] in ("sft", "lora") else ["packing"]
    idle += [] if row["model"] == "moe" else ["routing"]
    return set(itertools.combinations([(feature, row[feature]) for feature in FEATURES if feature not in idle], 2))


def name_of(row):
    return "_".join(level for feature, level in row.items() if level != PLAIN[feature] or feature == "task")


def baseline_of(row):
    return PLAIN | {feature: row[feature] for feature in TRAINING}


def covering_rows(cli, trainer, folder):
    """The rows, and how many pairs they hold."""

    @functools.cache
    def starts(levels):
        row = dict(zip(FEATURES, levels, strict=True))
        plan = json.dumps(plan_of(trainer, row, folder))
        check = subprocess.run(
            [cli, "estimate", "-", "--json"], input=plan, capture_output=True, text=True, check=False
        )
        return json.loads(check.stdout)["valid"]

    def is_allowed(row):
        return is_meaningful(row) and starts(tuple(row.values()))

    settings = [*TRAINING, "routing"]
    backgrounds = [
        PLAIN | dict(zip(settings, levels, strict=True))
        for levels in itertools.product(*(FEATURES[feature] for feature in settings))
    ]
    rows = [row for row in backgrounds if row == baseline_of(row) and is_allowed(row)]
    covered = set().union(*map(pairs_in, rows))
    levels = [(feature, level) for feature in FEATURES for level in FEATURES[feature]]
    generator = random.Random(0)
    for pair in reversed(list(itertools.combinations(levels, 2))):
        if pair in covered or pair[0][0] == pair[1][0]:
            continue
        homes = [each | dict(pair) for each in backgrounds]
        homes = [row for row in homes if pair in pairs_in(row) and is_allowed(row)]
        if not homes:
            continue  # a rule refuses this pair
        row = generator.choice(homes)
        for feature in 2 * generator.sample(list(FEATURES), len(FEATURES)):
            others = [row | {feature: level} for level in FEATURES[feature]]
            others.sort(key=lambda other: -len(pairs_in(other) - covered))
            row = next(other for other in others if pair in pairs_in(other) and is_allowed(other))
        rows.append(row)
        covered |= pairs_in(row)
    return rows, len(covered)
