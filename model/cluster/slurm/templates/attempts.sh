# shellcheck shell=bash
# train.sbatch reads this. It ends an attempt that hangs, and decides whether the job goes into the queue again.
# shellcheck disable=SC2154  # train.sbatch sets finished, job_folder and terminated
restarts={{restarts}} # after a failure or preemption, for as long as the run gets further
renews={{renews}} # after the last job of the chain, if steps are left
most_seconds={{most_seconds}} # of all attempts together, if the run renews itself
save_seconds={{save_seconds}}
hang_seconds={{hang_seconds}} # without a step; 0 turns the watchdog off
first_step_seconds={{first_step_seconds}}
not_a_number={{not_a_number}}
hopeless={{hopeless}}

notes=$job_folder/$MESHPLAN_RUN/attempts$MESHPLAN_SEED
log=$(readlink "/proc/$$/fd/1")
log_start=$(stat -c %s "$log" 2>/dev/null)
mkdir -p "$notes"

newest_checkpoint() {
    bash "$job_folder/checkpoints.sh" newest "$MESHPLAN_SEED"
}

# The time is noted all along, because an attempt whose node fails cannot note its end.
note_time() {
    local note=$notes/seconds-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
    echo "$SECONDS" >"$notes/draft-$BASHPID" && mv -f "$notes/draft-$BASHPID" "$note"
}

# has_time_for SECONDS
has_time_for() {
    note_time
    [[ -z $renews ]] || (($(awk '{ sum += $1 } END { print sum }' "$notes"/seconds-*) + $1 < most_seconds))
}

# Fails if this is the second attempt in a row that has left no new checkpoint.
count_attempt() {
    if [[ $(newest_checkpoint) != "$(cat "$notes/started-from")" ]]; then
        rm -f "$notes/failed-once"
    elif [[ -e $notes/failed-once ]]; then
        rm -f "$notes/failed-once"
        echo "meshplan: the run stops, because it failed twice without saving a new checkpoint."
        return 1
    else
        touch "$notes/failed-once"
    fi
}

# later_jobs PREFIX: the jobs of this seed that wait behind this one, and whose steps start so.
later_jobs() {
    [[ -f $MESHPLAN_RUN/jobs ]] || return 0
    awk -v me="$SLURM_JOB_ID" -v prefix="$1" '
        { seed = match($1, /-seed[0-9]+/) ? substr($1, RSTART, RLENGTH) : "" }
        is_later && seed == my_seed && substr($1, 1, length(prefix)) == prefix { print $2 }
        $2 == me { is_later = 1; my_seed = seed }' "$MESHPLAN_RUN/jobs"
}

# cancel_later_jobs PREFIX: from the last one back, so that none starts in the meantime.
cancel_later_jobs() {
    unset "${!SCANCEL_@}"
    later_jobs "$1" | tac | xargs -r scancel
}

# stop_run STATUS
stop_run() {
    cancel_later_jobs ''
    leave "$1"
}

stop_at_ceiling() {
    echo "meshplan: the run has reached its ceiling of GPU-hours. Resume it to go on from its last checkpoint."
    stop_run 1
}

begin_attempt() {
    if [[ -e $notes/open ]]; then # the last attempt was cut off, perhaps within its last save
        rm -f "$finished"
        [[ -z $restarts || -s $notes/open ]] || count_attempt || stop_run 1
    fi
    if [[ -e $finished ]]; then
        echo "An earlier job finished the training."
        leave 0
    fi
    has_time_for "$save_seconds" || stop_at_ceiling
}

open_attempt() {
    newest_checkpoint >"$notes/started-from"
    : >"$notes/open"
}

# Slurm ends jobs for reasons that say nothing about the run.
note_termination() {
    [[ ! -e $notes/open ]] || echo terminated >"$notes/open"
}

# end_trainer PROCESS REASON
end_trainer() {
    echo "meshplan: $2"
    kill -TERM "$1"
    sleep 30
    kill -KILL "$1" 2>/dev/null
    exit
}

# watch_trainer PROCESS. A step in the log, or the trainer's note that it is validating, is a sign of life.
watch_trainer() {
    local offset=$log_start size steps beat last_beat='' last_life=$SECONDS allowed=$first_step_seconds has_stepped=''
    while sleep 2; do
        if ! has_time_for $((2 * save_seconds)); then
            touch "$MESHPLAN_STOP" "$MESHPLAN_STOP.ceiling"
        fi
        if [[ ! -f $log ]] || ((hang_seconds == 0)) || ! size=$(stat -c %s "$log"); then
            continue
        fi
        steps=$(tail -c "+$((offset + 1))" "$log" | head -c $((size - offset)) | grep -aE 'iteration +[0-9]+ */')
        offset=$size
        beat=$(stat -c %y "$MESHPLAN_STOP.alive" 2>/dev/null)
        if grep -qE -- "$not_a_number" <<<"$steps"; then
            end_trainer "$1" "the loss is not a number, so the watchdog ends this attempt."
        elif [[ $steps || $beat != "$last_beat" ]]; then
            # A cluster that is slower than estimated gets more time.
            [[ $has_stepped ]] || allowed=$hang_seconds last_life=$SECONDS
            ((3 * (SECONDS - last_life) <= allowed)) || allowed=$((3 * (SECONDS - last_life)))
            has_stepped=1 last_life=$SECONDS last_beat=$beat
        elif ((SECONDS - last_life > allowed)); then
            end_trainer "$1" "no step has ended for $((SECONDS - last_life)) s, so the watchdog ends this attempt."
        fi
    done
}

# requeue REASON STATUS
requeue() {
    has_time_for $((2 * save_seconds)) || stop_at_ceiling
    echo "meshplan: $1, so the job goes into the queue again."
    scontrol requeue "$SLURM_JOB_ID" && exit "$2"
    echo "meshplan: Slurm did not requeue the job. If it does not start again, resume the run."
}

# A job that its user has cancelled stays cancelled.
end_terminated_attempt() {
    local job
    [[ $restarts ]] || leave "$1"
    job=$(scontrol show job "$SLURM_JOB_ID")
    if [[ $job =~ [[:space:]]PreemptTime=[0-9] ]]; then
        requeue "it was preempted" "$1"
    elif [[ $job =~ [[:space:]]Reason=TimeLimit ]] && count_attempt; then
        requeue "it reached its time limit" "$1"
    fi
    leave "$1"
}

end_failed_attempt() {
    if [[ -f $log ]] && tail -c "+$((log_start + 1))" "$log" | grep -aqE -- "$hopeless"; then
        echo "meshplan: the run stops, because a restart would fail in the same way."
    elif count_attempt; then
        requeue "the attempt failed" "$1"
    fi
    stop_run "$1"
}

# end_attempt STATUS
end_attempt() {
    note_time
    (($1 == 0)) || rm -f "$finished"
    rm -f "$notes/open"
    if [[ -e $finished ]]; then
        cancel_later_jobs train
{{#mails}}
        scontrol update JobId="$SLURM_JOB_ID" MailType=END,FAIL
{{/mails}}
    elif [[ $terminated ]]; then
        end_terminated_attempt "$1"
    elif [[ -e $MESHPLAN_STOP.ceiling ]]; then
        stop_at_ceiling
    elif (($1 != 0)); then
        [[ -z $restarts ]] || end_failed_attempt "$1"
    elif [[ -z $renews ]]; then
        rm -f "$notes/failed-once"
    elif ! count_attempt; then
        stop_run 1
    elif [[ -z $(later_jobs train) ]]; then
        requeue "steps are left" 0
    fi
}
