# Reports on runs, a line for each fact. status.cpp reads them.
tags=()
folders=()
known_jobs=()

# add TAG FOLDER KNOWN_JOBS [settle]
add() {
    local run=$2/runs/$1 _
    tags+=("$1")
    folders+=("$2")
    known_jobs+=("$3")
    [[ $4 && ! -L $run/outcome ]] || return 0
    # A submit.sh that has started gets a moment to finish. After that, the link makes it give up.
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        [[ -d $run && ! -L $run/outcome ]] && sleep 0.3
    done
    mkdir -p "$run" && ln -s abandoned "$run/outcome" 2>/dev/null
}
{{#runs}}
add {{tag}} {{folder}} {{known}}{{#settle}} settle{{/settle}}
{{/runs}}

# state_left LOG_LINE STATUS_FILE: what became of a job that the queue has forgotten.
state_left() {
{{#cancellations}}
    grep -qE -- {{pattern}} <<<"$1" && echo {{state}} && return
{{/cancellations}}
    [[ $1 && $1 != *REQUEUE* ]] && echo CANCELLED && return
    case $(cat "$2" 2>/dev/null) in
    0) echo COMPLETED ;;
    ?*) echo FAILED ;;
    esac
}

# Outcomes are read before the queue, so that every job of a submitted run is in the queue's answer.
outcomes=()
for i in "${!tags[@]}"; do
    outcomes[i]=$(readlink "${folders[i]}/runs/${tags[i]}/outcome")
done
queue=$(squeue --me --all --noheader --states=all --format='queue|%i|%T|%r|%j') || exit 1
printf '%s\n' "$queue"

forgotten=()
for i in "${!tags[@]}"; do
    run=${folders[i]}/runs/${tags[i]}
    jobs=$(cat "$run/jobs" 2>/dev/null)
    # The file system may be away for a while, and the jobs run on all the same.
    if [[ ${known_jobs[i]} && (${outcomes[i]} != submitted || -z $jobs) ]]; then
        outcomes[i]=unreadable
        jobs=${known_jobs[i]}
    fi
    echo "run|${tags[i]}|${outcomes[i]}|$(compgen -G "$(printf %q "$run")/finished*" | wc -l)"
    waiting=$(awk -F'|' -v tag="${tags[i]}-" '$3 == "PENDING" && index($5, tag) == 1 { print $2 }' <<<"$queue" | paste -sd,)
    if [[ ${outcomes[i]} == abandoned ]]; then
        [[ -z $waiting ]] || scancel "$waiting"
        sed 's/^/said|/' "${folders[i]}/submit.err" 2>/dev/null
    fi
    [[ ${outcomes[i]} == submitted || ${outcomes[i]} == unreadable ]] || continue
    if [[ ${outcomes[i]} == submitted && ! -e $run/released ]]; then
        { [[ -z $waiting ]] || scontrol release "$waiting"; } && touch "$run/released"
    fi
    while read -r step id; do
        echo "job|$id|$step"
        name=${tags[i]}-$step
        awk -F'|' -v id="$id" -v name="$name" '$2 == id && $5 == name { found = 1 } END { exit !found }' <<<"$queue" && continue
        forgotten+=("$id")
        ending=$(tail -c 65536 "$run/$step.log" 2>/dev/null | grep -aE "JOB $id ON .* CANCELLED AT" | tail -n 1)
        state=$(state_left "$ending" "$run/$id.status")
        [[ -z $state ]] || echo "left|$id|$state||$name"
    done <<<"$jobs"
done
if ((${#forgotten[@]} > 0)); then
    timeout 20 sacct -nPX --format=JobIDRaw,State,JobName --jobs="$(IFS=,; echo "${forgotten[*]}")" 2>/dev/null |
        awk -F'|' '{ print "sacct|" $1 "|" $2 "||" $3 }'
fi
true
