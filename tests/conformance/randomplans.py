"""Seeded random plans over every precision, task, graph scope and kind of layer. Many of them cannot start."""

import random

from jobs import MODELS

MODULES = [["core_attn"], ["mlp"], ["moe"], ["layernorm", "moe_act"], ["mla_up_proj"], ["shared_experts"]]
SCOPES = [["attn"], ["mlp"], ["moe"], ["mamba"], ["attn", "moe_router", "moe_preprocess"], ["full_iteration"]]
# Each key is left out, or else takes one of these values.
CHOICES = {
    "tp": [2, 4, 8],
    "pp": [2, 4],
    "vp": [2],
    "cp": [2, 4],
    "ep": [2, 8],
    "etp": [1],
    "micro_batch": [2],
    "pipeline_layout": ["auto"],
    "first_stage_layers": [2],
    "embedding_in_split": [True],
    "recompute_layers": [1, 2],
    "recompute_modules": MODULES,
    "offload_layers": [2],
    "fsdp": [True],
    "distributed_optimizer": [False],
    "grad_reduce_in_fp32": [False],
    "precision_aware_optimizer": [True],
    "quantized_weights": [True, False],
    "fp8_activation_input": [True],
    "sequence_parallel": [False],
    "tp_comm_overlap": [True],
    "overlap_grad_reduce": [False],
    "use_tp_pp_dp_mapping": [True],
    "cp_comm_type": ["a2a", "all_gather"],
    "wgrad_deferral_limit": [4],
    "user_buffers": [True],
    "cuda_graphs": [True],
    "cuda_graph_scope": SCOPES,
    "cross_entropy": ["native", "unfused"],
    "gradient_accumulation_fusion": [False],
    "moe_routing": ["forced-balance", "token-drop"],
    "moe_dispatcher": ["allgather", "deepep", "hybridep"],
    "moe_a2a_overlap": [True],
    "packed_sequences": [True, False],
    "data": ["/data/text"],
}
SHARE_OF_KEYS = 0.17
# The libraries leave it to Transformer Engine's kernels to refuse a precision that the GPU lacks.
HOPPER = ["bf16", "bf16", "fp8-ds", "fp8-cs", "fp8-ss"]
PRECISIONS = {"h100": HOPPER, "b200": [*HOPPER, "fp8-mx", "nvfp4"], "gb200": [*HOPPER, "fp8-mx", "nvfp4"]}


def random_plans(target, release, seed):
    generator = random.Random(seed)
    common = {"target": target, "release": release, "gpus": 64, "global_batch": 512, "learning_rate": 1e-4}
    while True:
        plan = {key: generator.choice(values) for key, values in CHOICES.items() if generator.random() < SHARE_OF_KEYS}
        plan["model"] = generator.choice(list(MODELS))
        plan["task"] = generator.choice(["pretrain", "pretrain", "sft", "lora"])
        plan["gpu"] = generator.choice(list(PRECISIONS))
        plan["precision"] = generator.choice(PRECISIONS[plan["gpu"]])
        if "cuda_graph_scope" in plan:
            plan["cuda_graphs"] = True
        if plan["task"] == "pretrain":
            plan["tokenizer"] = "none"
        if not MODELS[plan["model"]].get("num_moe_experts") and generator.random() < 0.9:
            plan.pop("ep", None)
        if "pp" not in plan and generator.random() < 0.9:
            plan.pop("vp", None)
        yield common | plan
