#!/usr/bin/env bash
# Builds and installs hermesd and hermesctl, starts the service, and shows it at work.
# It is safe to run again, and changes no existing setting.
set -euo pipefail

usage() {
    cat <<'TEXT'
Usage: packaging/quickstart.sh [--prefix DIR] [--release | --from DIR]

  --prefix DIR  Install into DIR/bin (default: $PREFIX, else ~/.local)
  --release     Build the fastest programs, which takes about twice as long
  --from DIR    Install the programs already built in DIR instead of building them
TEXT
}

step() { printf '\n== %s\n' "$1"; }

fail() {
    printf 'quickstart: %s\n' "$1" >&2
    exit 1
}

# Prints a hermesctl command as a user would type it.
announce() {
    local word line='$ hermesctl'
    for word; do
        if [[ $word == *' '* ]]; then line+=" '$word'"; else line+=" $word"; fi
    done
    echo "$line"
}

show() {
    announce "$@"
    "$bin/hermesctl" "$@"
}

# eventually COMMAND...: retries for up to 30 s.
eventually() {
    for _ in $(seq 300); do
        "$@" && return
        sleep 0.1
    done
    return 1
}

# status_has REGEX: the daemon answers, and its status matches. A degraded one counts.
status_has() {
    local status
    status=$("$bin/hermesctl" status --json 2>/dev/null) || true
    [[ $status =~ $1 ]]
}

service_answers() { status_has '"on_demand": *false'; }
has_model() { status_has '"model": *"[^"]'; }
has_live_run() { status_has '"status": *"running"'; }

build() {
    step "Building with the $profile profile (the first time, this takes some minutes)"
    command -v cargo >/dev/null || fail "cargo is missing; install Rust 1.95 or later"
    command -v cc >/dev/null || fail "a C compiler is missing; on Debian, install build-essential"
    local target=${CARGO_TARGET_DIR:-$checkout/target}
    cargo build --profile "$profile" --locked --manifest-path "$checkout/Cargo.toml" --target-dir "$target"
    built=$target/$profile
}

install_programs() {
    step "Installing into $bin"
    local program
    for program in hermesd hermesctl; do
        [ -x "$built/$program" ] || fail "$built/$program is missing"
        if ! cmp -s "$built/$program" "$bin/$program"; then
            install -D -m 755 "$built/$program" "$bin/$program"
            updated=true
        fi
    done
    "$bin/hermesctl" --version
}

# Under that name, hermesctl takes Python Hermes's command lines.
install_name() {
    local other
    other=$(command -v hermes) || other=$bin/hermes
    if [ "$bin/hermes" -ef "$bin/hermesctl" ] || [ "$other" -ef "$bin/hermesctl" ]; then
        return
    elif [ -e "$other" ] || [ -e "$bin/hermes" ] || [ -L "$bin/hermes" ]; then
        echo "Another hermes is installed ($other), and stays."
        echo "To give hermesd that name, rename the other one and run this again."
    else
        ln -s hermesctl "$bin/hermes"
        echo "It also answers to the name hermes."
    fi
}

start_service() {
    step "Starting the service"
    if service_answers; then
        echo "hermesd is already running."
        if $updated; then echo "Restart it to use the version just installed."; fi
    elif systemctl --user show-environment >/dev/null 2>&1; then
        "$bin/hermesctl" service install
        echo "To stop it: systemctl --user stop hermesd.socket hermesd"
    else
        local home=${HERMES_HOME:-$HOME/.hermes}
        (umask 077 && mkdir -p "$home/logs" && touch "$home/logs/hermesd.log")
        setsid "$bin/hermesd" </dev/null >>"$home/logs/hermesd.log" 2>&1 &
        eventually service_answers || fail "hermesd did not start; see $home/logs/hermesd.log"
        echo "No systemd user manager runs here, so hermesd is in the background."
        echo "It logs to $home/logs/hermesd.log. To stop it: kill $!"
    fi
}

# It changes the environment and the directory, so it is called in a subshell.
demonstrate() {
    step "A tour in a throwaway home, with no model or key"
    tour=$(mktemp -d)
    daemon='' model=''
    trap 'kill $daemon $model 2>/dev/null || true; wait; rm -rf "$tour"' EXIT
    # The user's keys, proxies and settings stay out of the tour.
    for name in $(compgen -e); do
        case $name in
        PATH | HOME | LANG | LC_* | TERM | NO_COLOR | TMPDIR | XDG_RUNTIME_DIR | HERMES_MANAGED_DIR) ;;
        *) export -n "${name?}" ;;
        esac
    done
    export HERMES_HOME=$tour/home
    mkdir "$tour/project"
    cd "$tour/project"
    start_tour_daemon
    show_control
    show_agent_run
}

start_tour_daemon() {
    "$bin/hermesd" 2>>"$tour/log" &
    daemon=$!
    eventually service_answers || fail "the tour's hermesd did not start: $(tail -n 5 "$tour/log")"
}

show_control() {
    local code=0 sleeper
    show config set terminal.timeout 1
    show exec -- sleep 30 || code=$?
    [ "$code" = 124 ] || fail "the command should have timed out, but its exit code was $code"
    echo "The running daemon obeyed the new timeout."

    echo
    show config set terminal.timeout 600
    show exec -- sleep 300 &
    sleeper=$!
    eventually has_live_run || fail "the run did not start"
    show runs stop --all
    wait "$sleeper" || true
    show runs list
}

start_scripted_model() {
    "$bin/hermesd" --scripted-model >"$tour/model" <<'JSON' &
[
  {"call": {"name": "patch", "arguments": {"path": "greeting.txt", "old_string": "wrold", "new_string": "world"}}},
  "hold",
  {"call": {"name": "terminal", "arguments": {"command": "cat greeting.txt"}}},
  {"text": "(Scripted reply) I fixed the typo in greeting.txt."}
]
JSON
    model=$!
    eventually test -s "$tour/model" || fail "the scripted model did not start"
}

use_scripted_model() {
    "$bin/hermesctl" config set model.provider custom &&
        "$bin/hermesctl" config set model.base_url "$(head -n 1 "$tour/model")" &&
        "$bin/hermesctl" config set model.default scripted-not-a-real-model
}

# Checkpoints need git 2.32.
can_undo() {
    [[ $(git --version 2>/dev/null) =~ ([0-9]+)\.([0-9]+) ]] &&
        ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= 2032))
}

show_agent_run() {
    local typo='Hello, wrold' run start
    step "An agent run that survives a crash"
    echo "The model is a script of fixed replies, not an AI. The agent, its tools and the crash are real."
    start_scripted_model
    if ! use_scripted_model >/dev/null; then
        echo "This machine's settings do not allow another model, so the tour ends here."
        return
    fi
    echo "$typo" >greeting.txt
    show_file

    start=(runs start 'Fix the typo' --in . --on-restart resume --verify 'grep -q world greeting.txt')
    if can_undo; then start+=(--checkpoints); fi
    announce "${start[@]}"
    run=$("$bin/hermesctl" "${start[@]}")
    echo "$run"
    run=${run:0:12}
    eventually grep -q holding "$tour/model" ||
        fail "the run did not reach its second step: $("$bin/hermesctl" runs show "$run")"

    printf '\nThe agent has edited the file, and waits for the model. Now hermesd is killed with kill -9, and started again.\n'
    kill -9 "$daemon"
    wait "$daemon" 2>/dev/null || true
    start_tour_daemon
    show runs watch "$run" || fail "the run did not complete after the restart"

    printf '\nIts receipt says what hermesd saw, whatever the model claims.\n'
    show runs show "$run"
    show_file
    echo
    if ! can_undo; then
        echo "To undo a run, hermesd needs git 2.32 or later. Install it and run this again to see that."
        return
    fi
    show runs undo "$run"
    show_file
    [ "$(<greeting.txt)" = "$typo" ] || fail "undo did not put the file back"
    echo "The run is undone."
}

show_file() {
    echo '$ cat greeting.txt'
    cat greeting.txt
}

first_prompt() {
    if ! has_model && [ -t 0 ] && [ -t 1 ]; then
        local answer
        read -r -p $'\nNo model is set. Choose one now? [Y/n] ' answer || answer=n
        [[ $answer == [Nn]* ]] || "$bin/hermesctl" setup || true
    fi
    if has_model; then
        step "A first prompt"
        (cd / && show chat -Q -q "Say hello in one sentence." </dev/null) ||
            fail "hermesd is installed, but the model did not answer; try: hermesctl setup"
        printf '\nNext: hermesctl chat\n'
    else
        printf '\nNext: hermesctl setup, then hermesctl chat\n'
    fi
}

checkout=$(cd "$(dirname "$0")/.." && pwd)
prefix=${PREFIX:-$HOME/.local}
built=
profile=quick
updated=false
while [ $# -gt 0 ]; do
    case $1 in
    --prefix=* | --from=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    --prefix) prefix=${2:?--prefix needs a directory} ;;
    --from) built=${2:?--from needs a directory} ;;
    --release) profile=release && shift && continue ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
    esac
    shift 2
done
bin=$(realpath -m "${prefix/#\~/$HOME}/bin")

[ -n "$built" ] || build
install_programs
install_name
start_service
(demonstrate)
# What it cannot import it names, and the rest of the installation is still good.
"$bin/hermesctl" import --offer || true
first_prompt
[[ :$PATH: == *":$bin:"* ]] || echo "Add $bin to your PATH first."
