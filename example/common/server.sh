# shellcheck shell=bash
# Drives an overload_server, for run and check. They set $programs to the folder of built programs.

: "${programs:?}"
server_pid=

# start_server OPTION...: starts one on a free port and waits until it listens. Sets $port.
start_server() {
    local line
    exec {server_output}< <(LISTEN_PID=$BASHPID exec "$programs/overload_server" --port 0 "$@" 2>&1)
    server_pid=$!
    read -r -t 10 -u "$server_output" line
    [[ $line == 'listening on '* ]] || { echo "The server did not start: $line" >&2; return 1; }
    port=${line##*:}
}

# Waits for the server to end. Sets $server_said and $server_status.
# shellcheck disable=SC2034
await_server() {
    server_said=$(timeout 15 cat <&"$server_output") || kill -KILL "$server_pid"
    server_status=0
    wait "$server_pid" || server_status=$?
    server_pid=
    exec {server_output}<&-
}

# For an EXIT trap. A load client ends by itself once its server has gone.
kill_server() {
    [[ -z $server_pid ]] || kill -KILL "$server_pid" 2>/dev/null || true
}

# flood_and_signal SIGNAL OPTION...: floods the server, and signals it as soon as it is at capacity.
# Prints what the load client prints, and fails if that fails.
flood_and_signal() {
    local signal=$1 line
    shift
    "$programs/load_client" --port "$port" --requests 1000000 "$@" | while read -r line; do
        echo "$line"
        if [[ $line == *'at capacity' ]]; then kill -"$signal" "$server_pid"; fi
    done
    return "${PIPESTATUS[0]}"
}
