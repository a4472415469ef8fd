# shellcheck shell=bash disable=SC2154
# Runs one program and reports on it in frames: the mark, a word or two, and a newline.
# Arguments: the mark, the command's number, `stdin`, `pty` or `none`, three directories (the
# backend's start, the configured one, the one asked for), the directory of copied files if a
# command can delete it, then the program and its arguments.
# Locals have a prefix so that the program's variables cannot replace them.
__mark=$1 __number=$2 __input=$3 __directories=("$4" "$5" "$6") __scratch=$7
shift 7
exec 3>&2 2>/dev/null

__tell() { printf '%s%s\n' "$__mark" "$1"; }
__tell_both() { __tell "$1"; __tell "$1" >&3; }
__enter() {
    case $1 in
    '') ;;
    \~ | \~/*) cd -- "$HOME${1#\~}" || return ;;
    *) CDPATH='' cd -- "$1" || return ;;
    esac
}

__become() {
    local __pair __group=$BASHPID
    ulimit -x "$__number" && [[ $(<"/proc/$__group/limits") == *" $__number "* ]] && __group=
    __tell_both "ready $__group"
    # Variables come over stdin, so that they are in no argument list. If the list is cut
    # short, the daemon has given up on this command.
    while IFS= read -r -d '' __pair || exit; [[ $__pair ]]; do export -- "${__pair?}"; done
    __enter "${__directories[0]}"
    __enter "${__directories[1]}"
    __enter "${__directories[2]}" || { __tell directory >&3; exit 126; }
    if [[ $__input == pty ]]; then
        set -- script -qefc "exec $(printf '%q ' "$@")" /dev/null
        export SHELL=$BASH
    fi
    type -P -- "$1" >/dev/null || { __tell "missing $1" >&3; exit 127; }
    __tell "started $BASHPID" >&3
    [[ $__input != none ]] || exec </dev/null
    exec "$@" 2>&3 3>&-
}

# `cat` keeps the channel open for as long as something that was left running can write to it.
{
    set -m
    (__become "$@") <&0 &
    set +m
    wait $!
    __code=$?
    [[ ! $__scratch || -d $__scratch ]] || __tell scratch-lost >&3
    __tell_both "exit $__code"
} | cat
if tagged "$__number"; then __tell_both closed; else __tell_both emptied; fi
