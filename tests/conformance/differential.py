"""Gives random plans to both meshplan and a library's own checks. docs/proof.md explains it.

differential.py TARGET COUNT [SEED]   goes on until the two have agreed on COUNT plans
"""

import collections
import contextlib
import importlib
import json
import logging
import re
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import jobs
from absent import RELEASE
from randomplans import random_plans

WRITER = jobs.ROOT / "build/dev/bin/meshplan-job-writer"
STRICTER = Path(__file__).with_name("stricter.md")
AGREEMENTS = ("both accept", "both refuse")
PLANS_AT_ONCE = 50


def cases(target, seed):
    """Each random plan that has a job, with the writer's answer."""
    with subprocess.Popen([WRITER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        for plan in random_plans(target, RELEASE, seed):
            print(json.dumps(plan), file=writer.stdin, flush=True)
            answer = json.loads(writer.stdout.readline())
            if answer["files"]:
                yield target, plan, answer


def refusal(case):
    """What the library says against the job, if anything."""
    target, plan, answer = case
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in answer["files"].items():
            Path(name).write_text(text)
        jobs.enter_job(folder, plan)
        try:
            sys.modules[f"check_{target}"].check(answer["plan"], "random")
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return f"{type(error).__name__} in {Path(place.filename).name}: {str(error)[:200] or place.line}"
    return None


def explained_rules():
    """The rules that refuse more than the libraries' checks do, each for a stated reason."""
    rows = [line.split("|") for line in STRICTER.read_text().splitlines() if line.startswith("| `")]
    return {rule for row in rows if re.search(f"all|{RELEASE}", row[2]) for rule in re.findall(r"`(.+?)`", row[1])}


def outcome_of(errors, reason):
    if errors and reason:
        return "both refuse"
    if reason:
        return f"WRONG: only the library refuses, with {re.sub(r'[0-9]+', 'N', reason)}"
    if not errors:
        return "both accept"
    if explained := [error["rule"] for error in errors if error["rule"] in explained_rules()]:
        return f"meshplan is stricter in {explained[0]}"
    return f"WRONG: only meshplan refuses, with {errors[0]['rule']}: {re.sub(r'[0-9]+', 'N', errors[0]['message'])}"


def compare(target, count, seed):
    plans = collections.defaultdict(list)
    supply = cases(target, seed)
    while sum(len(plans[outcome]) for outcome in AGREEMENTS) < count:
        batch = [next(supply) for _ in range(PLANS_AT_ONCE)]
        with jobs.forks() as pool:
            for (_, plan, answer), reason in zip(batch, pool.imap(refusal, batch), strict=True):
                plans[outcome_of(answer["errors"], reason)].append(plan)
        if sum(map(len, plans.values())) > 3 * count + PLANS_AT_ONCE:
            plans["WRONG: they hardly ever agree"].append(batch[0][1])
            break
    return plans


def main():
    target, count = sys.argv[1], int(sys.argv[2])
    importlib.import_module(f"check_{target}")
    logging.disable(logging.WARNING)
    plans = compare(target, count, seed=int(sys.argv[3]) if sys.argv[3:] else 13)
    print(f"Random plans on {target} {RELEASE}:")
    for outcome, examples in sorted(plans.items()):
        print(f"{len(examples):6} {outcome}")
        if outcome.startswith("WRONG"):
            print(f"       such as {json.dumps(min(examples, key=len))}")

    sys.exit(any(outcome.startswith("WRONG") for outcome in plans))


if __name__ == "__main__":
    main()
