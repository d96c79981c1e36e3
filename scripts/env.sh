# shellcheck shell=bash
# Sourced by every script: moves to the repository's root and names the shared folders.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"

# Linters, compilers and models that the scripts install. Delete it to start afresh.
dev_cache=${TOOLCELL_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/toolcell-dev}
mkdir -p "$dev_cache/bin"
export PATH=$dev_cache/bin:$dev_cache/node/bin:$PATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

step() { printf '\n== %s\n' "$*" >&2; }

fail() {
  echo "error: $*" >&2
  exit 1
}

# Installs Debian packages, through sudo unless this is root.
apt_install() {
  command -v apt-get >/dev/null || fail "install these with your package manager, then try again: $*"
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >&2
}
