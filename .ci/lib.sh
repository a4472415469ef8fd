# shellcheck shell=bash
# Installers for the scripts in .ci/setup. Each skips what is already there.

# shellcheck source=.ci/env.sh
. .ci/env.sh
mkdir -p "$CI_CACHE"

# apt_install PACKAGE...
apt_install() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null
}

# python_env NAME REQUIREMENT...: a virtual environment at $CI_CACHE/NAME.
python_env() {
    local dir=$CI_CACHE/$1
    shift
    [ "$(cat "$dir/installed" 2>/dev/null)" != "$*" ] || return 0
    python3 -m venv "$dir"
    # Few of the modules are ever imported, and Python compiles those then.
    "$dir/bin/pip" install -q --no-compile "$@"
    echo "$*" >"$dir/installed"
}
