# shellcheck shell=bash
# Sourced by every script: moves to the repository's root and names the shared folders.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"

# The developer's own PostgreSQL settings must not reach the servers that the scripts start.
unset "${!PG@}"

# Linters, compilers and models that the scripts install. Delete it to start afresh.
# tests/support/installed.rs looks in the same place, so that plain `cargo test` finds them.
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

# python_venv FOLDER REQUIREMENTS [PIN]...: makes a virtual environment, unless it has exactly these packages.
python_venv() {
  local venv=$1 requirements=$2 wanted
  shift 2
  wanted="$* $(cat "$requirements")"
  [ "$(cat "$venv/installed" 2>/dev/null)" != "$wanted" ] || return 0
  step "Installing Python packages in $venv"
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "python3 must be 3.11 or later"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --compile "$@" --requirement "$requirements" >&2
  echo "$wanted" >"$venv/installed"
}

# npm_install FOLDER ARGUMENT...: runs that npm command in the folder, unless its work is already there.
npm_install() {
  npm_has_installed "$@" && return 0
  step "Installing Node packages in $1"
  (cd "$1" && npm "${@:2}" --no-audit --no-fund --loglevel=error)
  npm_stamp "$@" >"$1/node_modules/.installed"
}

# Says whether that command was the last to run in the folder, on the manifests as they are now.
npm_has_installed() {
  [ "$(cat "$1/node_modules/.installed" 2>/dev/null)" = "$(npm_stamp "$@")" ]
}

npm_stamp() {
  echo "${*:2} $(cat "$1"/package*.json | cksum)"
}

# Exports $TOOLCELL as an absolute path. By default it is the debug build.
need_binary() {
  TOOLCELL=${TOOLCELL:-$CARGO_TARGET_DIR/debug/toolcell}
  [ -x "$TOOLCELL" ] || fail "there is no $TOOLCELL: run \`cargo build\`, or set TOOLCELL"
  TOOLCELL=$(realpath "$TOOLCELL")
  export TOOLCELL
}

# Gives every check the same cache, apart from the developer's own, so that each plugin is compiled once.
share_toolcell_cache() {
  export TOOLCELL_CACHE=${TOOLCELL_CACHE:-$dev_cache/cache}
}

# Fails unless each of these folders has its built plugin.
need_guests() {
  local plugin_folder
  for plugin_folder; do
    [ -f "$plugin_folder/plugin.wasm" ] || fail "there is no $plugin_folder/plugin.wasm: run scripts/build-guests"
  done
}

# Installs a PostgreSQL server unless there is one. Debian keeps its programs off the path.
need_postgres() {
  command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || apt_install postgresql
}

# As need_postgres, and puts its programs on the path.
postgres_on_path() {
  need_postgres
  command -v initdb >/dev/null || PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1):$PATH
}
