# shellcheck shell=bash
# Makes and removes a session's worktree, with the repository's hooks, filters and monitor off.
set -u -o pipefail
export LC_ALL=C PATH=$PATH:/usr/bin:/bin
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
# A partial clone fetches what it lacks, with a program that its settings name.
export GIT_ALLOW_PROTOCOL=

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# Through the environment, where a filter's name may hold any character.
configure() {
    local count=${GIT_CONFIG_COUNT:-0}
    export "GIT_CONFIG_KEY_$count=$1" "GIT_CONFIG_VALUE_$count=$2" GIT_CONFIG_COUNT=$((count + 1))
}

# Turns off the filters that the settings of the current directory name.
no_filters() {
    local key
    while IFS= read -r -d '' key; do
        configure "$key" ''
    done < <(git config -z --name-only --get-regexp '^filter\.')
}

has_index() {
    [[ -e $(git rev-parse --git-path index) ]]
}

# locate BRANCH: where the current directory is, and the commit of BRANCH, or else of HEAD.
op_locate() {
    local top repository commit
    top=$(git rev-parse --show-toplevel) || exit 1
    repository=$(git rev-parse --git-common-dir) && repository=$(realpath -- "$repository") || exit 1
    commit=$(git rev-parse -q --verify "refs/heads/$1" || git rev-parse -q --verify 'HEAD^{commit}') ||
        fail "the repository has no commit yet"
    printf '%s\0' "$(pwd -P)" "$top" "$repository" "$commit"
}

# start CHECKOUT BRANCH: the commit to make BRANCH from, or nothing if it exists.
op_start() {
    local commit=''
    cd -- "$1" || exit 1
    git rev-parse -q --verify "refs/heads/$2" >/dev/null || commit=$(git rev-parse -q --verify 'HEAD^{commit}')
    printf '%s\0' "$commit"
}

# find PATH: prints something if there is a worktree.
op_find() {
    [[ ! -e $1/.git ]] || printf found
    printf '\0'
}

# add REPOSITORY PATH BRANCH COMMIT. It may be repeated, and takes up a branch that exists.
op_add() {
    [[ ! -e $2/.git ]] || return 0
    mkdir -p -- "${2%/*}" && echo '*' >"${2%/*}/.gitignore" && cd -- "$1" || exit 1
    git rev-parse -q --verify "refs/heads/$3" >/dev/null || git branch --no-track "$3" "$4" || exit 1
    # A worktree that was deleted by hand is still registered.
    [[ -e $2 ]] || git worktree remove -- "$2" 2>/dev/null
    git worktree add --quiet --no-checkout -- "$2" "$3"
}

# fill PATH DIRECTORY
op_fill() {
    cd -- "$1" && no_filters || exit 1
    has_index || git reset --quiet --hard || exit 1
    mkdir -p -- "$2"
}

# Prints something if there may be work where `git status` does not look: in a file that is marked
# as unchanged or as skipped, or in a submodule's directory.
unseen_work() {
    local path
    git ls-files -v | grep '^[a-z]'
    while IFS= read -r -d '' path; do
        [[ ! -e $path && ! -L $path ]] || ls -A -- "$path"
    done < <(git ls-files -z -v --stage | sed -zn 's/^\(S\|. 160000\) [^\t]*\t//p')
}

# remove REPOSITORY PATH BRANCH COMMIT, if nothing would be lost. Prints the branch if it stays.
op_remove() {
    local branch=$3 status
    if [[ -e $2/.git ]]; then
        cd -- "$2" && no_filters || exit 1
        branch=$(git symbolic-ref -q --short HEAD)
        status=$(git -c core.fileMode=true status --porcelain -unormal --ignored --ignore-submodules=dirty) || exit 1
        status+=$(unseen_work)
        if ! has_index && [[ $(ls -A) == .git ]]; then
            git -C "$1" worktree remove --force -- "$2"
        elif [[ -z $status && $branch == "$3" && $(git rev-parse HEAD) == "$4" ]]; then
            git -C "$1" worktree remove -- "$2" 2>/dev/null
        fi
        cd / || exit 1
    fi
    [[ ! -e $2 ]] || { printf '%s\0' kept "$branch" && return; }
    cd -- "$1" || exit 1
    branch=$3
    [[ $(git rev-parse -q --verify "refs/heads/$3") != "$4" ]] || git branch --quiet -D "$3" 2>/dev/null
    git rev-parse -q --verify "refs/heads/$3" >/dev/null || branch=''
    printf '%s\0' removed "$branch"
}

type -P git >/dev/null || fail "git is not installed in the sandbox"
configure core.hooksPath /dev/null
configure core.fsmonitor ''
configure submodule.recurse false
"op_$1" "${@:2}"
