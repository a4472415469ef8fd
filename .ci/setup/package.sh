# shellcheck shell=bash
# What builds the Debian package. Neither Debian 12 nor conda-forge has it ready.

if [ ! -x "$CI_CACHE/cargo-deb/bin/cargo-deb" ]; then
    # Unoptimised, since it builds in a third of the time and packs only two files of any size.
    CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false \
        cargo install --quiet --locked --debug --root "$CI_CACHE/cargo-deb" --version '^3' cargo-deb
fi
