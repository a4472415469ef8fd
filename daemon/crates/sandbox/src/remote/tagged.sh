# shellcheck shell=bash
# Every process of a command carries the command's number as its hard limit on file locks. Linux
# has not enforced that limit since 2.4, and it survives setsid, double forks and `env -i`.

# tagged PREFIX: fills `found` with the live processes whose number starts with PREFIX.
tagged() {
    local directory text pattern="Max file locks +[0-9a-z]+ +$1"
    found=()
    for directory in /proc/[0-9]*; do
        text=
        read -r -d '' text <"$directory/limits"
        [[ $text =~ $pattern ]] || continue
        read -r -d '' text <"$directory/status"
        [[ $text == *$'State:\tZ'*$'Threads:\t1\n'* ]] || found+=("${directory#/proc/}")
    done
    ((${#found[@]}))
}
