# shellcheck shell=bash
# The sandbox's half of checkpoints, undo and artifacts; script.rs describes the exchange.
# Arguments: the operation, and the workspace. Paths in lists start with `./` and end with a NUL.
set -u -o pipefail
export LC_ALL=C PATH=$PATH:/usr/bin:/bin
unset CDPATH POSIXLY_CORRECT TAR_OPTIONS "${!GIT_@}"
# A partial clone fetches what it lacks, with a program that its settings name.
export GIT_ALLOW_PROTOCOL=

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# receive NAME: takes what the daemon sends into a temporary file.
receive() {
    local size
    : >"$t/$1"
    while read -r size || exit 1; ((size)); do head -c "$size" >>"$t/$1" || exit 1; done
}

require_gnu() {
    [[ $(find / -maxdepth 0 -printf ok 2>&1 && tar --version 2>&1) == ok*GNU* ]] ||
        fail "the sandbox needs GNU find and tar"
}

# find_each EXPRESSION...: runs find on the paths in stdin, some of which may have gone.
find_each() {
    # shellcheck disable=SC2016
    xargs -0r bash -c 'find "${@:$1+2}" "${@:2:$1}" 2>/dev/null; exit 0' find $# "$@" | cat
}

open=(\( -type l -o -readable \( ! -type d -o -executable \) \))
entry=(\( "${open[@]}" -printf '%y %m %s %C@ %p\0' -o -printf 'u 0 0 0 %p\0' \))

# Drops the paths that lead through a link.
direct() {
    local path above
    while IFS= read -r -d '' path; do
        above=${path%/*}
        while [[ $above == */* && ! -L $above ]]; do above=${above%/*}; done
        [[ $above == */* ]] || printf '%s\0' "$path"
    done
}

# Sends the files that the list `wanted` names. Status 1 means that one changed meanwhile.
send_wanted() {
    tar -c --format=gnu --numeric-owner --no-recursion --hard-dereference --ignore-failed-read \
        --null -T "$t/wanted" -f - 2>/dev/null
    (($? <= 1))
}

# Reports the paths in stdin, and adds what is in the directories among them to `todo`.
visit() {
    find_each -maxdepth 0 "${entry[@]}" >"$t/level" && cat "$t/level" &&
        sed -zn 's/^d [^ ]* [^ ]* [^ ]* //p' "$t/level" |
        find_each -mindepth 1 -maxdepth 1 ! -iname .git -print0 >>"$t/todo"
}

# git on an index of our own. It reads no settings, so nothing can name a hook, filter or monitor.
own() {
    GIT_DIR=$t GIT_WORK_TREE=${tree:-$PWD} GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_FLUSH=0 \
        git -c core.fsmonitor= -c core.protectNTFS=false -c index.version=4 -c index.skipHash=true \
        ${excludes:+-c "core.excludesFile=$excludes"} "$@"
}

theirs() {
    git -c core.fsmonitor= -c core.hooksPath=/dev/null "$@" 2>/dev/null
}

unknown() {
    own ls-files -z --others --directory | sed -z 's,/$,,; s,^,./,' >"$t/todo"
}

# Reports what differs from the daemon's index, then updates the index and sends the files asked for.
op_scan() {
    local top='' prefix='' index='' exclude='' excludes home='' stamp known
    type -P git >/dev/null || fail "git is not installed in the sandbox"
    { read -r top && read -r index && read -r exclude; } < <(
        theirs rev-parse --show-toplevel --git-path index --git-path info/exclude
    )
    if [[ $PWD == "$top"/* && $top ]] && ! theirs check-ignore -q .; then
        prefix=${PWD#"$top"/}/
    elif [[ $PWD != "$top" ]]; then
        top='' index='' exclude=''
    fi
    [[ -z ${HOME:-} ]] || home=$(cd -P -- "$HOME" 2>/dev/null && pwd)
    printf '%s\0' "$PWD" "$home" "$prefix"
    printf '%(%s)T\0' -1

    excludes=$(theirs config --path core.excludesFile)
    mkdir "$t"/{objects,refs,info} || exit 1
    echo 'ref: refs/heads/none' >"$t/HEAD"
    echo '* -filter -text -ident -working-tree-encoding' >"$t/info/attributes"
    { [[ ! -f $exclude ]] || cat -- "$exclude"; printf '\n%s\n' 'hermesd-scratch.*'; } >"$t/info/exclude"
    read -r known || exit 1
    receive index
    [[ -s $t/index ]] || { require_gnu && rm "$t/index"; }

    # diff-files compares only what stat says, so it also finds a change of mode alone.
    own diff-files -z --name-status >"$t/differs" &
    unknown && wait $! || exit 1
    : >"$t/ignored"
    if [[ -s $t/differs ]]; then
        sed -zn 'h; n; x; /^D/ { x; p }' "$t/differs" >"$t/gone" || exit 1
        sed -zn 'n; s,^,x ./,p' "$t/differs" || exit 1
        # A directory that took a file's place shows only once the file has left the index.
        [[ ! -s $t/gone ]] || { own update-index -z --force-remove --stdin <"$t/gone" && unknown; } || exit 1
        sed -zn 'h; n; x; /^D/! { x; s,^,./,p }' "$t/differs" | visit || exit 1
    fi
    # Level by level, since git's own walk stops at a repository inside the workspace.
    while [[ -s $t/todo ]]; do
        sort -z "$t/todo" >"$t/names" && : >"$t/todo" || exit 1
        tree=$top own check-ignore --no-index -z --stdin <"$t/names" >"$t/skipped"
        (($? <= 1)) && sed -z 's/^/i /' "$t/skipped" >>"$t/ignored" || exit 1
        comm -z -23 "$t/names" "$t/skipped" >"$t/kept" || exit 1
        [[ ! -s $t/kept ]] || visit <"$t/kept" || exit 1
    done
    # What the repository tracks counts even if a rule ignores it. Looking for that takes a while.
    stamp=$known
    if [[ -s $t/ignored ]]; then
        cat "$t/ignored" || exit 1
        [[ -z $top ]] || stamp=$(stat -c '%i %s %z' -- "$index" 2>&1 | cksum - "$t/ignored")
        stamp=${stamp%" $t/ignored"} stamp=${stamp//$'\n'/ }
    fi
    if [[ $stamp != "$known" ]]; then
        theirs ls-files -z --cached --ignored --exclude-standard | sed -z 's,^,./,' | direct |
            find_each -maxdepth 0 ! -type d "${entry[@]}"
    fi
    printf '\0%s\0' "$stamp"

    read -r known || exit 1
    [[ $known == update ]] || return 0
    receive entries && receive settled && receive wanted
    own update-index -z --index-info <"$t/entries" || exit 1
    # If this fails, the entries keep no times, and the next scan looks at them again.
    own update-index -z --add --remove --info-only --stdin <"$t/settled" 2>/dev/null
    [[ -e $t/index ]] || : >"$t/index"
    stat --printf '%s\0' "$t/index" && cat "$t/index" && send_wanted
}

# Reports the paths asked for, each down to its depth, then sends the files asked for.
# Of a `.git` it reports only the directory that holds it.
op_read() {
    local depth
    require_gnu
    while read -r depth || exit 1; [[ $depth ]]; do
        receive paths
        direct <"$t/paths" |
            find_each -maxdepth "$depth" -iname .git -prune -printf 'g %h\0' -o "${entry[@]}" || exit 1
        printf '\0'
    done
    receive wanted && send_wanted
}

# Changes nothing until all has arrived, and all the directories can be written.
op_restore() {
    local directory status=0
    receive parents && receive remove && receive if-empty && receive owners && receive content
    : >"$t/read-only"
    while IFS= read -r -d '' directory; do
        [[ -d $directory && ! -L $directory && ! -w $directory ]] || continue
        [[ -O $directory ]] || fail "nothing was changed, as $directory cannot be written"
        printf '%s\0' "$directory" >>"$t/read-only"
    done < <(printf '.\0' | cat - "$t/parents" | direct)
    xargs -0r chmod u+w -- <"$t/read-only" || exit 1
    direct <"$t/remove" | xargs -0r rm -rf -- || status=1
    direct <"$t/if-empty" | xargs -0r rmdir -- 2>/dev/null
    ((status)) || tar -x --preserve-permissions --no-same-owner --touch -f "$t/content" || status=1
    ((EUID != 0)) || xargs -0r -n 2 chown -h <"$t/owners" 2>/dev/null
    direct <"$t/read-only" | find_each -maxdepth 0 -type d -exec chmod u-w '{}' +
    ((status == 0)) || fail "some files were not put back; mend that, and undo again with force"
}

[[ $1 != restore ]] || mkdir -p -- "$2" || exit 1
if [[ ! -e $2 && ! -L $2 ]]; then
    printf 'missing\0'
    exit 0
fi
cd -P -- "$2" || exit 1
[[ $2 == . || $2 == */. || $PWD == "$2" ]] || fail "$2 now leads to $PWD"
t=$(mktemp -d --tmpdir hermesd-scratch.XXXXXXXX) || exit 1
trap 'rm -rf -- "$t"' EXIT
printf 'ready\0'
"op_$1"
