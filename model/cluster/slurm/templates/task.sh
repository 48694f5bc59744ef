#!/bin/bash
# What each task runs, inside the container if there is one: task.sh SCRIPT
# shellcheck disable=SC2016  # values in single quotes are meant as text
export RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS
command=({{python}} "$1")
{{#nsys}}

if [[ $1 == train.py && $RANK == 0 ]]; then
    command=(nsys profile -s none -t "nvtx,cuda" -o "$MESHPLAN_RUN/profile-$SLURM_JOB_ID" --force-overwrite=true
        --capture-range=cudaProfilerApi --capture-range-end=stop --cuda-graph-trace=node "${command[@]}")
fi
{{/nsys}}
{{#ranks_per_socket}}

socket=$((SLURM_LOCALID / {{ranks_per_socket}}))
binding=(numactl --cpunodebind="$socket" --membind="$socket")
if [[ $1 == train.py || $1 == measure.py ]] && "${binding[@]}" true 2>/dev/null; then
    command=("${binding[@]}" "${command[@]}")
fi
{{/ranks_per_socket}}

exec "${command[@]}"
