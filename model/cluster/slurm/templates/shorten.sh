# Prints the lines of $log that may explain a failure. Of a row of steps, or of lines that differ only in their numbers,
# the first ones are enough. srun's own lines all stay, since they say which node ran which task.
export LC_ALL=C
tail -c 1073741824 "$log" | tr '\r' '\n' | grep -aE -- {{telling}} | cut -c1-{{longest}} |
    step={{step}} awk '
        $0 ~ ENVIRON["step"] { last = ""; if (++steps <= {{steps}}) print; next }
        { steps = 0; shape = $0; gsub(/[0-9 ]+/, "", shape) }
        shape != last || /srun: / { print }
        { last = shape }' | tail -c 8388608
