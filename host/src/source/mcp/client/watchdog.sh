# shellcheck shell=sh
# Ends an MCP server's process group once the host is done with it, or has died. The host writes the
# group's id as the first line of standard input. A second line, or the end of input, is the signal.

# A supervisor that stops the host may signal each of its children, and this must outlast the server.
trap '' HUP INT TERM
read -r group || exit 0
read -r _

# Waits for up to this many twentieths of a second, and exits as soon as the group is empty.
allow() {
  ticks=$1
  while [ "$ticks" -gt 0 ]; do
    kill -s 0 -- "-$group" || exit 0
    sleep 0.05
    ticks=$((ticks - 1))
  done
}

# The server's input has been closed, which is how MCP asks it to stop.
allow 40
kill -s TERM -- "-$group"
allow 40
kill -s KILL -- "-$group"
