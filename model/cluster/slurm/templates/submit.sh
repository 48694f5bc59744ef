#!/bin/bash
# Queues this folder's jobs, all or none: ./submit.sh {{#saves}}[--adopt-checkpoints] {{/saves}}[TAG]
# Prints "STEP JOB_ID" for each. The logs go to runs/TAG, and a tag works only once.
set -u
cd "$(dirname "$0")" || exit 1
if [[ $PWD == *[%\\]* ]]; then
    echo "Slurm would rewrite the % or \\ in this folder's path; move the folder." >&2
    exit 1
fi
{{#saves}}
if [[ ${1:-} == --adopt-checkpoints ]]; then
    export MESHPLAN_ADOPT=1
    shift
fi
{{/saves}}
if (($# > 1)) || [[ ${1:-} == -* ]]; then
    echo "Usage: ./submit.sh {{#saves}}[--adopt-checkpoints] {{/saves}}[TAG]" >&2
    exit 2
fi
tag=${1:-run-$(date +%Y%m%d-%H%M%S)-$$}
run=runs/$tag
mkdir -p runs && mkdir "$run" || exit 1
unset {{overriding}} # these would override the scripts' directives
unset "${!SQUEUE_@}" "${!SCANCEL_@}" # these would hide jobs
jobs=()
after={{after}}

give_up() {
    ln -s abandoned "$run/outcome" 2>/dev/null
    ((${#jobs[@]} == 0)) || scancel "${jobs[@]}"
    exit 1
}

# queue STEP SCRIPT [SEED]: adds a job behind the last one, held until all are in.
queue() {
    local name=$tag-$1 id attempt
    local options=(--parsable --hold --job-name="$name" --chdir="$PWD" --output="$run/$1.log")
    [[ -z $after ]] || options+=(--dependency="afterok:$after" --kill-on-invalid-dep=yes)
{{#has_later_steps}}
    [[ -z $chain ]] || options+=(--dependency="afterany:$chain")
    chain=
{{/has_later_steps}}
{{#has_steps_without_gpus}}
    options+=(${added:+"$added"})
    added=
{{/has_steps_without_gpus}}
    id=$(sbatch "${options[@]}" "$2" "$run" ${3:+"$3"} 2>"$run/sbatch.err" | grep -Eo '^[0-9]+(;|$)' | tail -n 1)
    cat "$run/sbatch.err" >&2
    # An sbatch that failed may still have queued the job, so look for it; never send it twice.
    for attempt in 1 2 3 4; do
        [[ $id ]] || id=$(squeue --me --all --noheader --states=all --name="$name" --format=%i 2>/dev/null | head -n 1)
        if [[ $id ]] || ! grep -Eqi 'timed out|zero bytes' "$run/sbatch.err"; then
            break
        fi
        sleep "$attempt"
    done
    [[ $id ]] || give_up
    after=${id%;}
    jobs+=("$after")
    echo "$1 $after" >>"$run/jobs" || give_up
}

{{#has_steps_without_gpus}}
# add_if_refused SCRIPT OPTION: some partitions take no job without a GPU.
add_if_refused() {
    sbatch --test-only "$1" >/dev/null 2>&1 || added=$2
}
added=

{{/has_steps_without_gpus}}
{{#has_later_steps}}
# follow_chain JOBS: the next job waits for the last JOBS jobs, however they end, since a chain cancels its spare jobs.
follow_chain() {
    chain=$(IFS=:; echo "${jobs[*]: -$1}")
    after=
}
chain=

{{/has_later_steps}}
{{#saves}}
# check_folder SEED
check_folder() {
    bash checkpoints.sh check "$1" >/dev/null
    case $? in
    0) return ;;
    4) echo "If they are this plan's, and no job still writes there, add --adopt-checkpoints to continue from them." >&2 ;;
    esac
    give_up
}

# claim_folder JOBS SEED: takes the checkpoint folder for the last JOBS jobs, which are still held.
claim_folder() {
    tail -n "$1" "$run/jobs" | while read -r step id; do
        echo "$id $tag-$step"
    done | bash checkpoints.sh claim "$2" || give_up
}

{{/saves}}
{{#calls}}
{{.}}
{{/calls}}

# Whoever makes this link first decides: this script, or someone who has given up waiting for it.
ln -s submitted "$run/outcome" || give_up
cat "$run/jobs"
if scontrol release "$(IFS=,; echo "${jobs[*]}")"; then
    touch "$run/released"
else
    echo "The jobs are queued but still held. Let them go with: scontrol release ${jobs[*]}" >&2
fi
