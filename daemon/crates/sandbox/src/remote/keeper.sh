# shellcheck shell=bash disable=SC2154
# Lives as long as a sandbox's connection. Arguments: the number that all of the sandbox's
# commands start with, and a directory to make for its files, below the home unless absolute;
# then the seconds of silence after which the connection counts as cut. Empty lines break it.
# A line such as +12.5 sets those seconds anew.
# Each other line is a command's number to end, and a process group if that has no tag.
exec 2>/dev/null
session=$1 files=$2 lease=$3

is_alive() {
    tagged "$1"
    [[ $2 ]] && kill -0 -- "-$2" && found+=("-$2")
    ((${#found[@]}))
}

end() {
    local round
    is_alive "$@" && kill -TERM -- "${found[@]}"
    for ((round = 0; round < 100; round++)); do
        is_alive "$@" || return
        ((round < 5)) || kill -KILL -- "${found[@]}"
        sleep 0.05
    done
}

trap '' PIPE
trap 'end "$session"; [[ $files ]] && rm -rf -- "$files"' EXIT
if [[ $files ]]; then
    [[ $files == /* ]] || files=$HOME/$files
    (umask 077 && mkdir -p -- "$files")
fi
printf '\nready %s\n' "$files"
while read -r -t "$lease" number group; do
    [[ $number == +* ]] && lease=${number#+} && continue
    [[ $number ]] || continue
    (end "$number" "$group"; echo "ended $number") &
done
