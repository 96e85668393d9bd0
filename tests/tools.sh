# shellcheck shell=sh
# The programs that tests and lints need. Source this from the repository's root.

# One a line: the program, its conda-forge package, and what is skipped without it.
TOOLS='
grpcurl     grpcurl     the grpcurl suite
git         git         the git sources suite
openssl     openssl     the TLS suite
python3     python      the quickstart suite
buf         buf         the lint of the protos
shellcheck  shellcheck  the lint of the scripts
'

TOOLS_PREFIX=$PWD/.tools
PATH=$TOOLS_PREFIX/bin:$PATH
export PATH

has() {
    command -v "$1" >/dev/null 2>&1
}

# The lines of TOOLS whose program is missing.
missing_tools() {
    echo "$TOOLS" | while read -r program rest; do
        [ -z "$program" ] || has "$program" || echo "$program $rest"
    done
}

install_missing_tools() {
    packages=$(missing_tools | awk '{ printf "%s ", $2 }')
    [ -n "$packages" ] || return 0
    for installer in micromamba mamba conda; do
        has "$installer" || continue
        verb=create
        [ ! -d "$TOOLS_PREFIX/conda-meta" ] || verb=install
        echo "Installing into .tools with $installer: $packages" >&2
        # shellcheck disable=SC2086 # one word a package
        "$installer" "$verb" --yes --quiet --prefix "$TOOLS_PREFIX" \
            --override-channels --channel conda-forge $packages >&2 && return 0
    done
    echo "Could not install: $packages(this needs micromamba, mamba or conda, and conda-forge)" >&2
}

report_missing_tools() {
    missing_tools | while read -r program _ use; do
        echo "SKIPPED $use: $program is missing" >&2
    done
}

# With CI=true nothing may be skipped.
require_tools_in_ci() {
    if [ "${CI:-}" = true ] && [ -n "$(missing_tools)" ]; then
        report_missing_tools
        echo "With CI=true a skip is a failure. Install what is missing." >&2
        exit 1
    fi
}
