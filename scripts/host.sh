# shellcheck shell=bash
# Sourced in place of env.sh by scripts that run the binary. Builds the plugins and the host, and
# sets $TOOLCELL to the binary. If that is already set, the host is not built.
[[ ${TOOLCELL:-} != [!/]*/* ]] || TOOLCELL=$PWD/$TOOLCELL
# shellcheck source=scripts/env.sh
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"

command -v cargo >/dev/null || fail "this needs Rust; install it with rustup, then try again"

step "Building the plugins"
scripts/build-guests

if [ -z "${TOOLCELL:-}" ]; then
  step "Building the host"
  cargo build --locked
  TOOLCELL=$CARGO_TARGET_DIR/debug/toolcell
fi
command -v "$TOOLCELL" >/dev/null || fail "cannot run $TOOLCELL"
