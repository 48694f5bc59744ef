# shellcheck shell=bash
_meshplan_cli() {
    local table words key
    table=$("$1" reference completion 2>/dev/null)
    # Each line of the table is a word, then what can follow it.
    if ((COMP_CWORD == 1)); then
        key=meshplan-cli
    elif [[ $2 == -* ]]; then
        key=${COMP_WORDS[1]}
    elif [[ $3 == -* ]]; then
        key=$3
    fi
    words=$(awk -v key="${key:-}" '$1 == key { for (i = 2; i <= NF; i++) print $i }' <<<"$table")
    mapfile -t COMPREPLY < <(awk -v typed="$2" 'NF && substr($0, 1, length(typed)) == typed' <<<"$words")
}
complete -o default -F _meshplan_cli meshplan-cli
