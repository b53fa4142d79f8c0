# Sourced. Every test program prints "PASS name" or "FAIL name" for each check; these count the lines.

results=$(mktemp)
trap 'rm -f "$results"' EXIT

# step NAME COMMAND...: runs it, and shows all but its passes. A failure that no line owns up to counts as one.
step() {
    local name=$1 start=$SECONDS log status=0
    shift
    echo "== $name"
    log=$(mktemp)
    "$@" 2>&1 | tee "$log" | { if [[ -n ${SHOW_PASSES:-} ]]; then cat; else grep --line-buffered -v '^PASS ' || true; fi; } ||
        status=$?
    if ((status != 0)) && ! grep -q '^FAIL ' "$log"; then
        echo "FAIL $name" | tee -a "$log"
    fi
    grep -E '^(PASS|FAIL) ' "$log" >>"$results" || true
    echo "== $name: $(grep -c '^PASS ' "$log") passes in $((SECONDS - start)) s"
    rm -f "$log"
}

# check NAME COMMAND...: one check that is a command.
check() {
    local name=$1
    shift
    if "$@"; then echo "PASS $name"; else echo "FAIL $name" && return 1; fi
}

# Prints the totals, and fails unless there are passes and nothing else.
summary() {
    local passed failed
    passed=$(grep -c '^PASS ' "$results") || true
    failed=$(grep -c '^FAIL ' "$results") || true
    echo "$passed passed, $failed failed"
    ((passed > 0 && failed == 0))
}
