"""Sets meshplan's speed beside that of llm-analysis. Usage: compare.py FOLDER_OF_PROGRAMS"""

import itertools
import json
import logging
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from llm_analysis import config
from llm_analysis.analysis import ActivationRecomputation, DSZeRO, LLMAnalysis

GPT3 = config.ModelConfig("gpt3", num_layers=96, n_head=96, hidden_dim=12288, vocab_size=51200, max_seq_len=2048)


def yardstick_layouts_per_cpu_second():
    logging.disable(logging.CRITICAL)
    gpu = config.get_gpu_config_by_name("h100-sxm-80gb")
    dtype = config.get_dtype_config_by_name("w16a16e16")
    start = time.process_time()
    # Only layouts that it accepts, so that no time goes to its assertions.
    for count, (tp, pp) in enumerate(itertools.cycle([(8, 8), (8, 16), (4, 16), (8, 32), (4, 32)]), 1):
        sizes = config.ParallelismConfig(tp_size=tp, pp_size=pp, dp_size=512 // tp // pp, sp_size=tp)
        LLMAnalysis(GPT3, gpu, dtype, sizes).training(
            batch_size_per_gpu=1,
            global_batch_size=2048,
            seq_len=2048,
            activation_recomputation=ActivationRecomputation.FULL,
            ds_zero=DSZeRO.STAGE_1,
        )

        if time.process_time() - start > 2:
            return count / (time.process_time() - start)


def milliseconds(*command, rounds=30, check=True):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=check)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def time_verbs(cli, folder):
    plans = {
        "8": "{model: llama31-8b, gpu: h200, tp: 2, global_batch: 64}",
        "16,384": "{model: kimi-k2, target: bridge, gpu: gb300, gpus: 16384, pp: 8, vp: 2, ep: 64, "
        "pipeline_layout: auto, global_batch: 65536, distributed_optimizer: false}",
        "163,840": "{model: llama31-405b, gpu: b200, gpus: 163840, tp: 8, pp: 16, vp: 4, pipeline_layout: auto, "
        "global_batch: 40960}",
    }
    print(f"{'ms at this many GPUs':22}", *(f"{size:>8}" for size in plans))
    for verb in ("new", "check", "estimate", "layout", "search", f"render --out {folder}/job"):
        times = []
        for text in plans.values():
            (folder / "plan.yaml").write_text(text)
            times.append(milliseconds(cli, *verb.split(), folder / "plan.yaml", "--json", rounds=5, check=False))
        print(f"{verb.split()[0]:22}", *(f"{each:8.1f}" for each in times))


def main():
    programs = Path(sys.argv[1])
    ours = json.loads(subprocess.check_output([programs / "meshplan-bench"]))
    theirs = yardstick_layouts_per_cpu_second()
    print(f"Layouts per CPU-second: llm-analysis {theirs:,.0f} on GPT-3 175B with 512 GPUs")
    for name in ("gpt3", "deepseek"):
        rate = ours.pop(name)
        print(f"  meshplan {rate:,.0f} on {name}, {rate / theirs:.0f} times as many")
    for name, slowest in ours.items():
        print(f"The {name}: {slowest['seconds']:.2f} s, {slowest['plan']}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "gpt3.json").write_text(json.dumps(vars(GPT3)))
        flags = f"-m llm_analysis.analysis train --model_name {folder}/gpt3.json --gpu_name h100-sxm-80gb --tp_size 8"
        flags += " --pp_size 8 --total_num_gpus 512 --batch_size_per_gpu 1 --global_batch_size 2048"
        slow = milliseconds(sys.executable, *flags.split(), "--activation_recomputation=2", "--ds_zero=1")
        cli = programs / "meshplan-cli"
        fast = milliseconds(
            cli, "estimate", "--model", "gpt3-175b", "--gpu", "h100", "--gpus", "512", "--precision", "fp8-ds"
        )
        print(f"One estimate from start to answer: llm-analysis {slow:.1f} ms, meshplan {fast:.1f} ms")
        time_verbs(cli, folder)


if __name__ == "__main__":
    main()
