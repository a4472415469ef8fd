#!/usr/bin/env bash
# Builds the Debian package into target/debian. Needs cargo-deb (cargo install cargo-deb).
#
# Usage: packaging/build-deb.sh [--from DIR] [CARGO-DEB OPTION...]
#   --from DIR  Package the programs already built in DIR instead of building them
set -euo pipefail
umask 022

checkout=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$checkout/target}
if [ "${1:-}" = --from ]; then
    built=${2:?--from needs a directory}
    shift 2
else
    cargo build --release --locked --manifest-path "$checkout/Cargo.toml" --target-dir "$target"
    built=$target/release
fi

# cargo-deb finds assets named target/release/... in its target directory, so they are staged in one.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/release/man" "$stage/release/completions"
install -s "$built/hermesd" "$built/hermesctl" "$stage/release"
"$built/hermesctl" man "$stage/release/man"
cp "$checkout/packaging/hermesd.8" "$stage/release/man"
gzip -9n "$stage/release/man"/*
"$built/hermesctl" completions bash >"$stage/release/completions/hermesctl"
"$built/hermesctl" completions zsh >"$stage/release/completions/_hermesctl"
"$built/hermesctl" completions fish >"$stage/release/completions/hermesctl.fish"

if [[ " $* " != *" --output "* ]]; then
    mkdir -p "$target/debian"
    set -- "$@" --output "$target/debian/"
fi
CARGO_TARGET_DIR=$stage cargo deb --manifest-path "$checkout/daemon/Cargo.toml" --no-build --no-strip "$@"
