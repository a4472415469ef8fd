# shellcheck shell=bash
# What builds and checks the Debian package.

apt_install lintian
if [ ! -x "$CI_CACHE/cargo-deb/bin/cargo-deb" ]; then
    # Unoptimised, since it builds in a third of the time and packs only two files of any size.
    cargo install --quiet --locked --debug --root "$CI_CACHE/cargo-deb" --version '^3' cargo-deb
fi
export PATH=$CI_CACHE/cargo-deb/bin:$PATH
