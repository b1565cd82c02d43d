# shellcheck shell=bash disable=SC2034
# For the scripts that try an installed idtally: a scratch folder, and what pkg-config knows.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

variable() {
    pkg-config --variable="$1" idtally | sed 's/\\//g'
}

# pkg-config's answer, split as a shell would, into `flags`.
flags=()
ask() {
    local answer
    answer=$(pkg-config "$@")
    eval "flags=($answer)"
}

pkg-config --print-errors --exists idtally
mapfile -t libraries < <(basename -s .pc "$(variable pcfiledir)"/idtally*.pc)
