# Says all that is wrong on standard error, and prints a line for each fact. submission.cpp reads them.
failed=
unrecorded=

wrong() {
    printf '%s\n' "$*" >&2
    failed=1
}

# Each of these takes WHAT PATH.
need() {
    [[ -e $2 ]] || wrong "$1 does not exist: $2"
}

need_checkpoint() {
    need "$@"
    if [[ -e $2 && -z $(find -L "$2" -type f ! -name 'meshplan-*' ! -name sizes.txt -print -quit) ]]; then
        wrong "$1 is no checkpoint, for it holds no files of one: $2"
    fi
}

# Prints the size of a file of records, and those of its first lines that lie whole within a MiB.
need_records() {
    need "$@"
    [[ -f $2 ]] || return 0
    [[ -s $2 ]] || wrong "$1 is empty: $2"
    echo "records|$(stat -L -c %s -- "$2")|${2//$'\n'/ }"
    if [[ ${2,,} == *.parquet ]]; then
        [[ $(tail -c 4 -- "$2") == PAR1 ]] || wrong "$1 is no Parquet file, or only the start of one: $2"
        echo "parquet|"
    elif ((++files_read <= 8)); then
        gzip -dcf -- "$2" 2>/dev/null | head -c 1048576 | tr -d '\0' | head -n 5 | while IFS= read -r line; do
            printf 'record|%s\n' "$line"
        done
    fi
}
files_read=0

need_examples() {
    if [[ -d $2 ]]; then
        need_records "$1" "$2/training.jsonl"
        [[ ! -e $2/validation.jsonl ]] || need_records "$1" "$2/validation.jsonl"
    else
        need_records "$@"
    fi
}

# The prefix of indexed files, or else a folder of raw text.
need_text() {
    local first
    if [[ -f $2 && ! -e $2.idx ]]; then
        need_records "$@"
    elif [[ -d $2 && ! -e $2.idx ]]; then
        first=$(cd -- "$2" && find -L . -path '*/.*' -prune -o -type f -regextype posix-extended \
            -iregex '.*\.(jsonl|jsonl\.gz|json\.gz|parquet)' -size +0 -print -quit)
        [[ $first ]] || first=$(cd -- "$2" && find -L . -type f -iname '*.json' -print -quit)
        if [[ $first ]]; then
            need_records "$1" "${2%/}/${first#./}"
        else
            wrong "$1 is a folder with no .jsonl, .jsonl.gz or .parquet file: $2"
        fi
    else
        need_indexed "$@"
    fi
}

need_indexed() {
    need "$1" "$2.bin"
    need "$1" "$2.idx"
}

# Permissions do not tell of quotas and read-only file systems, so a file is made in the nearest folder that exists.
need_writable() {
    local nearest=$2 trial
    while [[ ! -e $nearest && ! -L $nearest ]]; do
        nearest=$(dirname -- "$nearest")
    done
    if trial=$(mktemp -p "$nearest" .meshplan-XXXXXX 2>/dev/null); then
        rm -f -- "$trial"
    else
        wrong "$1 cannot be written: $2"
    fi
}

# need_tag IMAGE URL_OF_REPOSITORY TAG. It asks without credentials, and believes only a registry that lists its tags
# to anyone, since others hide a private image as missing.
need_tag() {
    local ask=(curl --silent --location --connect-timeout 3 --max-time 10) challenge part token
    local -A grant
    challenge=$("${ask[@]}" --dump-header - --output /dev/null --url "$2/tags/list" 2>/dev/null) || return 0
    for part in realm service scope; do
        grant[$part]=$(sed -n "s/^www-authenticate:.*[ ,]$part=\"\([^\"]*\)\".*/\1/Ip" <<<"$challenge")
    done
    if [[ ${grant[realm]} == http* ]]; then
        token=$("${ask[@]}" --get --data-urlencode "service=${grant[service]}" --data-urlencode "scope=${grant[scope]}" \
            --url "${grant[realm]}" | sed -n 's/.*"token" *: *"\([^"]*\)".*/\1/p')
        ask+=(--header "Authorization: Bearer $token")
    fi
    ask+=(--output /dev/null --write-out '%{http_code}' --header "Accept: $manifest_kinds")
    if [[ $("${ask[@]}" --url "$2/tags/list") == 200 && $("${ask[@]}" --head --url "$2/manifests/$3") == 404 ]]; then
        wrong "The image $1 does not exist: its registry has no tag $3. Name another image in the profile, or" \
            "another release in the plan."
    fi
}
manifest_kinds=application/vnd.oci.image.index.v1+json,application/vnd.oci.image.manifest.v1+json
manifest_kinds+=,application/vnd.docker.distribution.manifest.list.v2+json
manifest_kinds+=,application/vnd.docker.distribution.manifest.v2+json

if ! command -v sbatch >/dev/null; then
    echo "sbatch is not on the login node's PATH; add the line that loads Slurm to the profile's setup." >&2
    exit 1
fi
folder={{job_dir}}
if ! { mkdir -p "$folder" && [[ -w $folder ]] && cd "$folder"; }; then
    echo "Cannot write to the job folder $folder" >&2
    exit 1
fi
echo "folder|$PWD"

{{#needs}}
{{.}}
{{/needs}}
{{#pyxis}}
srun --help 2>&1 | grep -q -- --container-image ||
    wrong 'This srun has no pyxis (--container-image); choose another runtime in the profile.'
{{/pyxis}}
{{#checkpoint_script}}
checkpoint_script={{checkpoint_script}}
for seed in {{seeds}}; do
    MESHPLAN_ADOPT={{#adopt}}1{{/adopt}} bash -s check "$seed" <<<"$checkpoint_script"
    case $? in
    0) ;;
    {{consent_status}}) unrecorded=1 ;;
    *) failed=1 ;;
    esac
done
{{/checkpoint_script}}

answer=$({{print_batch_script}} | sbatch --test-only 2>&1) || wrong "$answer"
sed -n 's/.* to start at \([^ ]*\).*/start|\1/p' <<<"$answer"
[[ -z $failed ]] || exit 1
[[ -z $unrecorded ]] || exit {{consent_status}}
