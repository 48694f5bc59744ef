"""Compares the hyperparameters that meshplan shows for each catalogue model with those of the library's recipe."""

import ast
import sys
import tempfile
from pathlib import Path

import absent
import hub
import jobs
import pytest
import torch  # noqa: F401

TARGET = sys.argv[1]
KEYS = ("learning_rate", "weight_decay", "adam_beta1", "adam_beta2", "adam_eps", "clip_grad", "warmup_steps")


def recipe_of(plan):
    """What the first call of train.py returns, before the job sets anything."""
    with tempfile.TemporaryDirectory() as folder:
        jobs.cli("render", "-", "--out", folder, plan=plan)
        statements = ast.parse(Path(folder, "train.py").read_text()).body
    call = next(each for each in statements if isinstance(each, ast.Assign)).value
    (source,) = (each for each in statements if call.func.id in [name.name for name in getattr(each, "names", [])])
    names = {}
    exec(ast.unparse(source), names)
    return eval(ast.unparse(call), names)


def figures_of(recipe):
    if TARGET == "nemo2":
        import fiddle

        optimizer = fiddle.build(recipe.optim.config)
        decay, warmup = optimizer.weight_decay, recipe.optim.lr_scheduler.warmup_steps
    else:
        optimizer = recipe.optimizer
        decay, warmup = recipe.scheduler.end_weight_decay, recipe.scheduler.lr_warmup_iters
    adam = (optimizer.adam_beta1, optimizer.adam_beta2, optimizer.adam_eps)
    return [optimizer.lr, decay, *adam, optimizer.clip_grad, warmup]


def main():
    hub.install()
    absent.install_for_release()
    jobs.pretend_gpu({"gpu": "h100"})
    wrong = checked = 0
    for model in jobs.cli("catalog")["models"]:
        for task in model["tasks"].get(TARGET, []):
            plan = {"model": model["id"], "task": task, "target": TARGET, "release": absent.RELEASE, "gpu": "h100"}
            plan["steps"] = 10**6  # so that no warm-up is shortened
            verdict = jobs.cli("check", "-", plan=plan)
            if not verdict["valid"] or "vision_num_layers" in jobs.MODELS[model["id"]]:
                continue
            shown, real = [verdict["plan"][key] for key in KEYS], figures_of(recipe_of(plan))
            checked += 1
            if shown != pytest.approx(real):
                wrong += 1
                print(f"FAILED {model['id']} {task}: meshplan shows {shown}, and the recipe has {real}")
    print(f"{TARGET} {absent.RELEASE}: {checked - wrong} of {checked} recipes have the figures that meshplan shows")
    return 0 if checked and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
