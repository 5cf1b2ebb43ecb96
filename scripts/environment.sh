# shellcheck shell=bash
# Sourced by the other scripts: finds the checkout, the cache, and the tools that PATH leaves out.

# shellcheck disable=SC2034 # The scripts that source this one use it.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
# What the tests and the linters download or work out once, for every clone. ccache and npm keep
# their own folders. tests/support/programs.py has the same default.
# shellcheck disable=SC2034
cache=${STACKOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stackout-build}

# Debian keeps bpftool and nginx in sbin.
PATH=$PATH:/usr/sbin:/sbin

# On Ubuntu, bpftool and perf are wrappers that fail unless the running kernel has a package of
# tools. Those of any other kernel serve us as well.
for tools in /usr/lib/linux-tools/*/bpftool; do
    if [[ -x $tools ]] && ! bpftool version &>/dev/null; then
        PATH=${tools%/*}:$PATH
    fi
done

# The first argument is the headline, and the others are the cause and the remedy.
fail() {
    echo "$0: $1" >&2
    shift
    printf '  %s\n' "$@" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo -- "$@"
    else
        fail "cannot go on: the next step needs root, and sudo is not installed" \
            "the step is: $*" "run this script again as root"
    fi
}
