#!/bin/bash
{{#directives}}
#SBATCH {{.}}
{{/directives}}

# Runs {{step}}.py. submit.sh queues this; by hand, from this folder: sbatch {{step}}.sbatch [RUN_FOLDER [SEED]]
# shellcheck disable=SC2016  # values in single quotes are meant as text
export MESHPLAN_RUN=${1:-runs/$SLURM_JOB_ID} MESHPLAN_SEED=${2:-}
job_folder=$PWD
((${SLURM_RESTART_COUNT:-0} == 0)) || echo "meshplan: attempt $((SLURM_RESTART_COUNT + 1)) starts"
export MESHPLAN_STOP=$job_folder/$MESHPLAN_RUN/stop-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
{{#saves}}

# Slurm warns only this shell of the time limit, since a signal would kill the trainer's helper processes.
# The trainer looks for the stop file after each step, and then saves and ends.
# shellcheck disable=SC2317  # the traps call it
ask_to_stop() {
    signalled=1
    mkdir -p "${MESHPLAN_STOP%/*}" && touch "$MESHPLAN_STOP"
}
terminated=
trap ask_to_stop USR1
trap 'terminated=1; ask_to_stop' TERM

{{/saves}}
{{#restartable}}

# The step keeps what it has done, so at its time limit it goes into the queue again.
trap 'signalled=1; ((${SLURM_RESTART_COUNT:-0} < 50)) && scontrol requeue "$SLURM_JOB_ID"' USR1

{{/restartable}}
cache={{cache}}
mkdir -p -- "$MESHPLAN_RUN" "$cache"{{#output_folders}} {{output_folders}}{{/output_folders}} || exit 1
{{#training}}
{{#saves}}
# shellcheck disable=SC2034  # attempts.sh reads it
{{/saves}}
finished=$MESHPLAN_RUN/finished$MESHPLAN_SEED
{{/training}}

# The job ends with this status. The file keeps it for clusters without accounting.
leave() {
    echo "$1" >"$job_folder/$MESHPLAN_RUN/$SLURM_JOB_ID.status"
    exit "$1"
}
{{#follows_training}}
if [[ -f $MESHPLAN_RUN/jobs && ! -e $MESHPLAN_RUN/finished$MESHPLAN_SEED ]]; then
    echo "The training has not reached its end, so this step does nothing."
    leave 0
fi
{{/follows_training}}
{{#saves}}
# shellcheck source=/dev/null
source attempts.sh || leave 1
trap 'terminated=1; ask_to_stop; note_termination' TERM
begin_attempt
bash checkpoints.sh start "$MESHPLAN_SEED"
case $? in
0) ;;
4)
    echo "meshplan: the checkpoint folder was refused. To continue from it, use ./submit.sh --adopt-checkpoints." >&2
    leave 1
    ;;
*)
    echo "meshplan: the checkpoint folder was refused." >&2
    leave 1
    ;;
esac
{{/saves}}

export HF_HOME=$cache/huggingface NEMO_HOME=$cache/nemo
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=$((15000 + SLURM_JOB_ID % 10000))
{{#variables}}
export {{name}}={{value}}
{{/variables}}
{{#container}}
# The image's own value of a variable wins unless it is listed here.
variables=(
    MESHPLAN_RUN MESHPLAN_SEED MESHPLAN_STOP HF_HOME NEMO_HOME MASTER_ADDR MASTER_PORT
{{names}}
)
{{/container}}
{{#setup}}
{{.}}
{{/setup}}
set +eu +o pipefail # the profile's set-up may turn these on, and they would end the watchdog
cd "$job_folder" || leave 1

# Secrets are read with tracing off, and passed on only by name.
set +xv
secrets={{secrets}}
if [[ -f $secrets ]]; then
    if [[ $(stat -L -c %a "$secrets") != ?00 ]]; then
        echo "Other users can read $secrets. Make it private with chmod 600." >&2
        leave 1
    fi
    while IFS= read -r line || [[ $line ]]; do
        [[ ${line%$'\r'} =~ ^(export )?([A-Za-z_][A-Za-z0-9_]*)=[\"\']?(.*[^\"\']) ]] || continue
        export "${BASH_REMATCH[2]}=${BASH_REMATCH[3]}"
{{#container}}
        variables+=("${BASH_REMATCH[2]}")
{{/container}}
    done <"$secrets"
fi

{{#container}}
mounts=$PWD:$PWD,$cache:$cache
{{#mounts}}
mounts+=,{{.}}
{{/mounts}}
{{#data_folders}}
folder={{.}}
[[ -e $folder ]] && mounts+=,$folder:$folder
{{/data_folders}}
image={{image}}
{{/container}}
{{#apptainer}}
{{#pulled_image}}
pulled=$cache/{{pulled_image}}
if [[ ! -f $pulled ]]; then
    apptainer pull "$pulled.$SLURM_JOB_ID" "$image" || leave 1
    mv "$pulled.$SLURM_JOB_ID" "$pulled"
fi
image=$pulled
{{/pulled_image}}
for name in "${variables[@]}"; do
    export "APPTAINERENV_$name=${!name}"
done
{{/apptainer}}
{{#vboost}}
srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 sudo -n nvidia-smi boost-slider --vboost 1 || true
{{/vboost}}
{{#saves}}
[[ -z $terminated ]] || leave 143
open_attempt
{{/saves}}
srun --export=ALL --kill-on-bad-exit=1{{#cpus}} --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}"{{/cpus}}{{#mpi}} --mpi={{mpi}}{{/mpi}} \
{{#pyxis}}
    --container-image="$image" --container-mounts="$mounts" --container-workdir="$PWD" \
    --container-env="$(IFS=,; echo "${variables[*]}")" --no-container-mount-home --container-writable \
{{/pyxis}}
{{#apptainer}}
    apptainer exec --nv --no-eval --bind "$mounts" --pwd "$PWD" "$image" \
{{/apptainer}}
    bash task.sh {{step}}.py{{#waits}} &{{/waits}}
{{#waits}}
tasks=$!
{{#saves}}
watch_trainer "$tasks" &
watchdog=$!
{{/saves}}
signalled=1
while [[ $signalled ]]; do # a signal ends the wait, but not the tasks
    signalled=
    status=0
    wait "$tasks" || status=$?
done
{{/waits}}
{{#runs_in_front}}
status=$?
{{#training}}
((status == 0)) || rm -f "$finished"
{{/training}}
{{/runs_in_front}}
{{#saves}}
kill "$watchdog" 2>/dev/null
((status == 0)) && bash checkpoints.sh saved "$MESHPLAN_SEED"
end_attempt "$status"
{{/saves}}
{{#retries}}
if ((status != 0 && ${SLURM_RESTART_COUNT:-0} < {{retries}})); then
    scontrol requeue "$SLURM_JOB_ID" && exit "$status"
fi
{{/retries}}
leave "$status"
