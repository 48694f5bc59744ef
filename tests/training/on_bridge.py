"""on_bridge.py FOLDER: pre-trains each family on Bridge from imported weights, and writes FOLDER/runs.json."""

import json
import sys
from pathlib import Path

import material
from conftest import Lab, tiny_config
from test_imports import publish

FAMILIES = {
    "llama": {},
    "mistral": {},
    "qwen3": {"head_dim": 128},
    "qwen3_moe": {},
    "deepseek_v3": {"vocab_size": 1280},
    "gpt_oss": {},
    "nemotron_h": {},
}


def run(lab, family):
    weights = material.save_model(lab.folder / family, tiny_config(family) | FAMILIES[family])
    importing = lab.job("sft", weights)
    importing.start("import").finish()
    start = (importing.folder / "prepared/weights").resolve()
    job = lab.job("pretrain", weights, initial_checkpoint=str(start), initial_weights_only=True).run()
    return {"plan": job.plan, "losses": list(job.losses.values())}


if __name__ == "__main__":
    publish("openai/gpt-oss-120b", tiny_config("gpt_oss"))
    lab = Lab(Path(sys.argv[1]))
    (lab.folder / "runs.json").write_text(json.dumps({family: run(lab, family) for family in FAMILIES}))
