# shellcheck shell=bash
# File operations for a sandbox that has only bash and the GNU tools. The requests and replies are
# those of the local helper; wire.rs describes them.
set -u
export LC_ALL=C PATH=$PATH:/usr/bin:/bin
unset CDPATH POSIXLY_CORRECT
kind='' size=0 path=''

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# resolve VARIABLE PATH. The dot keeps a name's own trailing newline.
resolve() {
    local real
    real=$(realpath -m -- "$2" && echo .) || exit 1
    printf -v "$1" %s "${real%$'\n.'}"
}

# describe PATH: prints the header, and sets kind, size and path.
describe() {
    local given=$1 own home='' mode=0
    case $given in \~ | \~/*) given=${HOME:-/}${given:1} ;; /*) ;; *) given=./$given ;; esac
    resolve path "$given"
    own=$path size=0
    if [[ -L $given ]]; then
        resolve own "${given%/*}/"
        own=${own%/}/${given##*/}
    fi
    [[ -z ${HOME:-} ]] || resolve home "$HOME"
    if [[ ! -e $path && ! -L $path ]]; then kind=missing
    elif [[ ! -r $path ]]; then kind=unreadable
    elif [[ -d $path ]]; then kind=directory
    elif [[ -f $path ]]; then kind='file'
    else kind=special
    fi
    [[ $kind != file ]] || read -r size mode < <(stat -c '%s %a' -- "$path")
    printf '%s\0' "$kind" "$size" "$mode" "$path" "$own" "$home"
}

names() {
    find "$1/" -mindepth 1 -maxdepth 1 -printf '%f\0' 2>/dev/null | head -z -n 1000
}

op_open() {
    local max=$2 dir name level
    describe "$1"
    shift 2
    dir=$path
    for ((level = 0; level < 6 && ${#dir} > 0; level++)); do
        dir=${dir%/*}
        for name; do
            [[ ! -f $dir/$name ]] || { printf '%s\0' "$dir/$name" && break; }
        done
    done
    printf '\0'
    case $kind in
        file) head -c $((size > max ? 8192 : max + 1)) -- "$path" ;;
        directory) names "$path" ;;
        missing) names "${path%/*}" ;;
    esac
}

op_lines() {
    local total
    total=$(wc -l <"$1") || exit 1
    [[ $(tail -c 1 -- "$1" | tr -d '\n' | wc -c) == 0 ]] || total=$((total + 1))
    printf '%s\0' "$total"
    tail -n "+$2" -- "$1" | head -n "$3" | cut -b "-$4"
}

# walk PREFIX SKIP: the files below the current directory, less what git ignores.
walk() {
    local name git=(git -c core.fsmonitor=false)
    "${git[@]}" check-ignore -q . 2>/dev/null
    if [[ $? != 1 ]]; then
        find . -mindepth 1 -name "$2" -prune -o -type f -printf '%P\0' 2>/dev/null |
            if [[ -z $1 ]]; then cat; else
                while IFS= read -r -d '' name; do printf '%s\0' "$1$name"; done
            fi
        return
    fi
    "${git[@]}" ls-files -z --cached --others --exclude-standard |
        while IFS= read -r -d '' name; do
            if [[ -L $name ]]; then continue
            elif [[ -f $name ]]; then printf '%s\0' "$1$name"
            elif [[ -e $name/.git ]]; then (cd "./$name" && walk "$1${name%/}/" "$2")
            fi
        done
}

op_list() {
    describe "$1"
    printf '\0'
    [[ $kind == directory ]] || return 0
    cd "$path" || exit 1
    if [[ $2 == hidden ]]; then walk '' .git; else walk '' '.*'; fi
    return 0
}

op_grep() {
    local pattern="(*ANYCRLF)(*UCP)(?m)$2" output=(-n -C "$3" --no-group-separator) problem
    [[ $3 != count ]] || output=(-c)
    cd "$1" || exit 1
    # xargs cannot tell "no match" from a grep that refuses the pattern.
    problem=$(LC_ALL=C.UTF-8 grep -P -e "$pattern" </dev/null 2>&1)
    [[ $? == 1 ]] || fail "$problem"
    xargs -0r grep -sIlZ -e '' -- | LC_ALL=C.UTF-8 xargs -0r grep -saHZP "${output[@]}" -e "$pattern" --
    return 0
}

temps=() made=()

tidy() {
    local i
    [[ ${#temps[@]} == 0 ]] || rm -f -- "${temps[@]}"
    for ((i = ${#made[@]} - 1; i >= 0; i--)); do rmdir -- "${made[i]}" 2>/dev/null; done
}

make_directory() {
    [[ -n $1 && ! -d $1 ]] || return 0
    make_directory "${1%/*}"
    mkdir -- "$1" || exit 1
    made+=("$1")
}

# beside PATH: sets temp to a new file in PATH's directory.
beside() {
    temp=$(mktemp -- "${1%/*}/.hermesd-XXXXXXXX") || exit 1
    temps+=("$temp")
}

# place TEMP PATH. A file that is a mount point cannot be replaced, only rewritten.
place() {
    mv -fT -- "$1" "$2" 2>/dev/null || cat -- "$1" >"$2"
}

op_commit() {
    local targets=() staged=() backups=() several=$(($# > 3)) i
    trap tidy EXIT
    while (($#)); do
        targets+=("$1")
        temp=''
        if ((several)) && [[ -e $1 || -L $1 ]]; then
            beside "$1"
            cp -PpfT -- "$1" "$temp" || exit 1
        fi
        backups+=("$temp")
        temp=''
        if [[ $2 != remove ]]; then
            [[ ! -e $1 || -w $1 ]] || fail "$1: the file is read-only"
            make_directory "${1%/*}"
            beside "$1"
            head -c "$2" >"$temp" || exit 1
            [[ $(stat -c %s -- "$temp") == "$2" ]] || fail "$1: the content did not arrive whole"
            [[ ! -e $1 ]] || chown --reference="$1" -- "$temp" 2>/dev/null
            if [[ $3 != keep ]]; then chmod -- "$3" "$temp"
            elif [[ -e $1 ]]; then chmod --reference="$1" -- "$temp"
            else chmod -- '=rw' "$temp"
            fi || exit 1
            sync -- "$temp" 2>/dev/null
        fi
        staged+=("$temp")
        shift 3
    done
    trap '' HUP INT TERM
    for i in "${!targets[@]}"; do
        if [[ -n ${staged[i]} ]]; then place "${staged[i]}" "${targets[i]}"
        else rm -- "${targets[i]}"
        fi && continue
        while ((i--)); do
            if [[ -n ${backups[i]} ]]; then place "${backups[i]}" "${targets[i]}"
            else rm -f -- "${targets[i]}"
            fi
        done
        exit 1
    done
    printf '%s\0' "${#made[@]}"
    made=()
}

"op_$1" "${@:2}"
