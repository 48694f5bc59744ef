"""Hugging Face configs of each family, the jobs that meshplan makes of them, and what transformers makes of them."""

import json
import os
import re
import runpy
import sys
import tempfile
import traceback
import types
from pathlib import Path

import jobs
import torch
from transformers import AutoConfig
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

DATA = jobs.ROOT / "tests/data"
TINY = {file.stem: json.loads(file.read_text()) for file in sorted((DATA / "tiny-models").glob("*.json"))}
REAL = json.loads((DATA / "huggingface.json").read_text())
# What neither the tiny configs nor the real-sized ones have.
CHANGES = {
    "llama": {"attention_bias": True, "mlp_bias": True, "attention_dropout": 0.1, "rope_scaling": None},
    "mistral": {"sliding_window": None, "rope_scaling": TINY["llama"]["rope_scaling"]},
    "qwen2": {"use_sliding_window": True, "max_window_layers": 0, "sliding_window": 16, "tie_word_embeddings": True},
    "qwen3": {"rope_scaling": TINY["llama"]["rope_scaling"] | {"original_max_position_embeddings": 64}},
    "qwen3_moe": {"norm_topk_prob": True, "decoder_sparse_step": 2},
    "deepseek_v3": {"seq_aux": False, "num_nextn_predict_layers": 1, "q_lora_rank": None},
    "nemotron_h": {"num_nextn_predict_layers": 1, "mtp_hybrid_override_pattern": "*E", "moe_latent_size": 32},
}


def cases():
    for family, config in TINY.items():
        yield f"tiny {family}", config
        if family in CHANGES:
            yield f"changed {family}", config | CHANGES[family]
    for name, config in REAL.items():  # these leave most fields to transformers' defaults
        family = config["model_type"].removesuffix("_text")
        yield f"real {name}", config | {"architectures": TINY[family]["architectures"]}


def expect_transformers(built, folder):
    """Megatron's configuration `built` has what transformers reads from the config.json in `folder`."""
    theirs = AutoConfig.from_pretrained(folder)
    window = getattr(theirs, "sliding_window", None) if getattr(theirs, "use_sliding_window", True) else None
    wanted = {
        "init_method_std": theirs.initializer_range,
        "layernorm_epsilon": getattr(theirs, "rms_norm_eps", None) or theirs.layer_norm_epsilon,
        "attention_dropout": theirs.attention_dropout,
        "num_query_groups": theirs.num_key_value_heads,
        "share_embeddings_and_output_weights": theirs.tie_word_embeddings,
        "window_size": (window - 1, 0) if window else None,
    }
    if built.num_moe_experts:
        assert built.moe_aux_loss_coeff > 0 and built.moe_router_load_balancing_type != "none", "no load balancing"
        wanted["moe_router_topk"] = theirs.num_experts_per_tok
        wanted["moe_router_enable_expert_bias"] = hasattr(theirs, "n_routed_experts")
        wanted["moe_router_topk_scaling_factor"] = getattr(theirs, "routed_scaling_factor", None)
        if built.moe_router_score_function == "softmax":
            wanted["moe_router_pre_softmax"] = not getattr(theirs, "norm_topk_prob", True)
        for name in ("router_aux_loss_coef", "aux_loss_alpha"):
            if hasattr(theirs, name):
                wanted["moe_aux_loss_coeff"] = getattr(theirs, name)
        if theirs.model_type == "qwen2_moe":
            wanted["moe_shared_expert_gate"] = True
    wrong = {name: (getattr(built, name), value) for name, value in wanted.items() if getattr(built, name) != value}
    assert not wrong, f"(ours, transformers'): {wrong}"
    return theirs


def expect_rotary(frequencies, gain, theirs):
    """Megatron's rotary frequencies, and its factor on their sines and cosines, are those of transformers."""
    scaling = getattr(theirs, "rope_scaling", None) or {}
    kind = scaling.get("rope_type", scaling.get("type", "default"))
    if kind == "default":
        base = scaling.get("rope_theta") or theirs.rope_theta
        width = getattr(theirs, "head_dim", None) or theirs.hidden_size // theirs.num_attention_heads
        wanted, wanted_gain = base ** -(torch.arange(0, width, 2) / width), 1
    else:
        wanted, wanted_gain = ROPE_INIT_FUNCTIONS[kind](theirs, "cpu")
    torch.testing.assert_close(frequencies, wanted, rtol=1e-4, atol=0)
    assert abs(gain - wanted_gain) < 1e-6, f"a rotary gain of {gain}, not {wanted_gain}"


def yarn(width, base, *settings):
    """The frequencies and gain of Megatron's YaRN, from its angles at position 1."""
    from megatron.core.models.common.embeddings import YarnRotaryEmbedding, rotary_pos_embedding

    rotary_pos_embedding.torch = types.SimpleNamespace(**vars(torch) | {"device": lambda *_: torch.device("cpu")})
    names = ["scaling_factor", "original_max_position_embeddings", "beta_fast", "beta_slow", "mscale", "mscale_all_dim"]
    arguments = dict(zip([*names, "correction_range_round_to_int"], settings, strict=False))
    angles, gain = YarnRotaryEmbedding(width, rotary_base=base, **arguments)(2)
    return angles[1].flatten()[: width // 2], gain


def yarn_of_mla(c):
    assert c.multi_latent_attention
    settings = (c.rotary_scaling_factor, c.original_max_position_embeddings, c.beta_fast, c.beta_slow)
    return yarn(c.qk_pos_emb_head_dim, c.rotary_base, *settings, c.mscale, c.mscale_all_dim)


def run_case(work):
    check, target, name, config, task = work
    name = f"{name} {task}"
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "w") as quiet:
        os.chdir(folder)
        Path("config.json").write_text(json.dumps(config))
        plan = {"model": {"hf_config": folder, "hf_id": folder}, "gpu": "h100", "gpus": 1, "target": target}
        plan["release"] = jobs.RELEASE
        plan |= {"task": task, "data": "/d/text", "global_batch": 8, "seq_len": 512}
        verdict = jobs.cli("check", "-", plan=plan)
        if not verdict["valid"]:
            return name, verdict["issues"][0]["rule"], []
        jobs.cli("render", "-", "--out", "job", plan=plan)
        for stream in (1, 2):
            os.dup2(quiet.fileno(), stream)
        os.chdir("job")
        sys.path.insert(0, os.getcwd())
        os.environ.update(NEMO_HOME=folder, WORLD_SIZE="1", RANK="0")
        jobs.pretend_gpu(plan)
        torch.cuda.current_device = lambda: "cpu"
        torch.cuda.is_current_stream_capturing = lambda: False
        try:
            return name, "passed", check(runpy.run_path("train.py", run_name="train"), folder, name)
        except BaseException:
            return name, "FAILED", [traceback.format_exc(-int(os.environ.get("FRAMES", "1")))]


def run_all(target, check, refused):
    """Runs `check(train.py's variables, folder, name)` for each job, and exits if one fails.

    meshplan has to refuse exactly the jobs that match `refused`. Returns all that the checks returned.
    """
    pattern = sys.argv[1] if sys.argv[1:] else ""
    work = [(check, target, *case, task) for case in cases() for task in ("pretrain", "lora")]
    failed, passed, findings = 0, 0, set()
    with jobs.forks() as pool:
        for name, outcome, details in pool.imap(run_case, [each for each in work if re.search(pattern, each[2])]):
            if outcome == "FAILED" or (outcome == "passed") == bool(re.search(refused, name)):
                print(f"FAILED {name}: {outcome}", *details, sep="\n", flush=True)
                failed += 1
            elif outcome == "passed":
                passed += 1
                findings.update(details)
    print(f"{target} imports: {passed} jobs passed, {failed} failed")
    if failed:
        sys.exit(1)
    return findings
