#!/bin/bash
# Keeps the checkpoint folder to one training, and to one run at a time: checkpoints.sh VERB [SEED]
#   check  Refuses a folder that this training cannot use, and prints what the folder holds. It changes nothing.
#   claim  Takes the folder for the queued jobs on standard input, which has a line "ID NAME" for each.
#   start  Lets this job start, and takes the folder for it if it was queued by hand.
#   saved  Notes the parallel sizes that this job has saved with.
#   newest Prints something that changes with each new checkpoint.
# A refusal is status 1; or 4 if consent would lift it, which MESHPLAN_ADOPT=1 gives.
# shellcheck disable=SC2016  # values in single quotes are meant as text
set -u
unset "${!SQUEUE_@}" # these would hide jobs
root={{root}}
seed={{seed}}
folder=$root{{#several_seeds}}/seed-$seed{{/several_seeds}}
record=$folder/meshplan-training.txt
known_keys='keys {{known_keys}}'
after={{after}}
sizes={{sizes}}
optimizer_state={{optimizer_state}}
loads_under={{loads_under}} # parallel sizes

refuse() {
    printf '%s\n' "$@" >&2
    exit 1
}

holds_checkpoints() {
    local entry
    for entry in "$1"/iter_[0-9]* "$1"/latest_* "$1"/*step=* "$1"/*-last; do
        [[ -e $entry ]] && return 0
    done
    return 1
}

# Each claim is a new file with the next number, so that only one of two racing claims can be made.
read_last_claim() {
    local file
    claims=0
    for file in "$folder"/meshplan-jobs.*; do
        [[ ${file##*.} =~ ^[1-9][0-9]*$ ]] && ((${file##*.} > claims)) && claims=${file##*.}
    done
    claimed=
    ((claims > 0)) || return 0
    file=$folder/meshplan-jobs.$claims
    claimed=$(cat -- "$file") || exit 1
    if [[ -z $claimed && $(find "$file" -mmin -1) ]]; then
        refuse "Another run is being submitted into $folder at this moment."
    fi
}

# A job is matched by user, id and name, because Slurm uses its ids again.
require_no_live_run() {
    local queue last_id last_name
    [[ $claimed ]] || return 0
    queue=$(squeue --all --noheader --user="$(cut -d' ' -f1 <<<"$claimed" | sort -u | paste -sd,)" --format='%U %i %j') ||
        refuse "Slurm did not say whether another run still uses $folder."
    live=$(grep -Fx -f <(printf '%s\n' "$queue") <<<"$claimed") || return 0
    read -r _ last_id last_name <<<"${live##*$'\n'}"
    [[ :$after: == *:$last_id:* ]] && return 0
    refuse "A live run saves its checkpoints in $folder: its last job is $last_id ($last_name)." \
        "Wait for it to end, cancel it, queue behind it with after_jobs: $last_id, or choose another checkpoint_dir."
}

# A key that only one side has comes from another release of meshplan, and is passed over.
require_same_training() {
    local differences
    differences=$(training | awk '
        { key = $0; sub(/: .*/, "", key); value = substr($0, length(key) + 3) }
        NR == FNR { recorded[key] = value; next }
        key in recorded && recorded[key] != value "" && ++found <= 8 {
            printf "  %s: %.200s in the folder, %.200s in this plan\n", key, recorded[key], value
        }
        END { if (found > 8) printf "  and %d more keys\n", found - 8 }' "$record" -) || exit 1
    [[ $differences ]] || return 0
    # Overrides that have since moved into plan keys make an earlier record of the same training look different.
    if ! grep -qFx -e 'overrides: {}' -e "$known_keys" "$record"; then
        [[ ${MESHPLAN_ADOPT:-} ]] && return 0
        printf '%s\n' "The record in $folder is from before overrides moved into plan keys, and differs:" "$differences" >&2
        exit 4
    fi
    refuse "$folder belongs to another training:" "$differences" \
        "To continue that training, restore these values. To start a new one, choose another checkpoint_dir; its initial_checkpoint may be one of these checkpoints."
}

note_format() {
    printf '%s\n' "$sizes" "$optimizer_state" "$loads_under" >"$folder/sizes.txt"
}

# The notes of earlier releases have only their first line.
require_loadable_format() {
    local saved=() way_out="To go on from the weights alone, start a new training with initial_checkpoint and another checkpoint_dir."
    holds_checkpoints "$folder" && [[ -s $folder/sizes.txt ]] && mapfile -t saved <"$folder/sizes.txt" || return 0
    [[ ${saved[1]:-$optimizer_state} == "$optimizer_state" ]] ||
        refuse "The checkpoints in $folder were saved with ${saved[1]}, and cannot be loaded with $optimizer_state." "$way_out"
    [[ ${saved[0]} == "$sizes" ]] && return 0
    case ${saved[2]:-} in
    any) ;;
    same) refuse "The optimizer's state in $folder loads only with ${saved[0]}, and this plan has $sizes. The GPU count, micro batch and recompute may change." "$way_out" ;;
    *) echo "warning|The checkpoints were saved with ${saved[0]}. The optimizer's state may not load with $sizes." ;;
    esac
}

has_record() {
    grep -qs '^task: ' "$record"
}

# A folder with no checkpoint and no live run is free for any training.
require_own_folder() {
{{#several_seeds}}
    holds_checkpoints "$root" &&
        refuse "$root holds the checkpoints of a single run, but several seeds would start anew in folders below it." \
            "Continue that run with its own seed, or choose another checkpoint_dir."
{{/several_seeds}}
{{#one_seed}}
    local below
    for below in "$root"/seed-*; do
        holds_checkpoints "$below" &&
            refuse "$root holds the checkpoints of several seeds, but a single run would start anew beside them." \
                "To continue one seed, name its folder, such as $below, as checkpoint_dir; or choose another checkpoint_dir."
    done
{{/one_seed}}
    [[ $live ]] || holds_checkpoints "$folder" || return 0
    if has_record; then
        require_same_training
    elif [[ -z ${MESHPLAN_ADOPT:-} ]]; then
        echo "$folder holds checkpoints, but no record of what they were trained on." >&2
        exit 4
    fi
}

# claim JOBS: jobs of a run that this one is queued behind stay in the claim.
claim() {
    local jobs
    jobs=$(awk -v user="$UID" '{ print user, $0 }' <<<"$1")
    mkdir -p -- "$folder" || exit 1
    (set -o noclobber && printf '%s\n' ${live:+"$live"} "$jobs" >"$folder/meshplan-jobs.$((claims + 1))") ||
        refuse "$folder could not be claimed: another run has just taken it, or it cannot be written."
    write_record
}

write_record() {
    training >"$record.$$" && mv -f -- "$record.$$" "$record" || exit 1
    holds_checkpoints "$folder" || note_format
}

training() {
    echo "$known_keys"
    echo "seeds: $seed"
    printf '%s\n' \
{{#lines}}
        {{.}}
{{/lines}}
}

live=
case ${1:-} in
check)
    read_last_claim
    require_no_live_run
    require_own_folder
    if holds_checkpoints "$folder"; then
        echo "holds|checkpoints"
        require_loadable_format
    elif has_record; then
        echo "holds|record"
    fi
    ;;
claim)
    read_last_claim
    require_no_live_run
    require_own_folder
    require_loadable_format >/dev/null
    claim "$(cat)"
    ;;
start)
    after=
    this_job="$SLURM_JOB_ID ${SLURM_JOB_NAME:-}"
    read_last_claim
    if grep -qFx "$UID $this_job" <<<"$claimed"; then
        require_own_folder
        write_record
    else
        require_no_live_run
        require_own_folder
        require_loadable_format >/dev/null
        claim "$this_job"
    fi
    ;;
saved) note_format ;;
newest) cat "$folder/latest_checkpointed_iteration.txt" 2>/dev/null || find "$folder" -maxdepth 1 -name '*-last' ;;
*) refuse "Usage: checkpoints.sh check | claim | start | saved | newest [SEED]" ;;
esac
