# shellcheck shell=bash
# Helpers for the end-to-end tests. tests/run sets TESTS, BUILD and SCRATCH, and puts flamewalk on
# the PATH.
set -Eeuo pipefail
shopt -s inherit_errexit

# The helpers' own files lie beside the test's directory.
readonly ASIDE=$PWD

# The shell ignores the status of $(...) in an argument and of <(...), so failures leave a file.
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2; : >"$ASIDE.failed"' ERR

started=()
last_words=:
end_test() {
    local status=$?
    ((${#started[@]} == 0)) || kill -KILL "${started[@]}" 2>/dev/null || true
    eval "$last_words"
    [[ $status != 0 || ! -e $ASIDE.failed ]] || exit 1
}
trap end_test EXIT

# at_exit CODE: runs when the test ends, after what it started has been killed.
at_exit() {
    last_words="$1; $last_words"
}

fail() {
    echo "$*" >&2
    : >"$ASIDE.failed"
    exit 1
}

# A line for the results, even if the test passes.
note() {
    echo "note: $*"
}

# skip REASON: this machine or build cannot run the test, whatever is installed.
skip() {
    echo "skip: $*" >>"$ASIDE.log"
    exit 77
}

# missing REASON: the test needs something that tools/quickstart or .ci/run installs. Fails in CI.
missing() {
    echo "missing: $*" >>"$ASIDE.log"
    exit 77
}

# missing_version WHAT: no version that each_version prints will do.
missing_version() {
    [[ ${RUNTIMES-} ]] || skip "needs $*, and RUNTIMES is not set"
    missing "$* is not under $RUNTIMES"
}

need_program() {
    local program
    for program; do
        command -v "$program" >/dev/null || missing "$program is not installed"
    done
}

# need_feature ZYDIS|CAPSTONE|LIBIBERTY|JANSSON|CURL
need_feature() {
    [[ $FEATURES == *HAVE_$1* ]] || skip "built without ${1,,}"
}

# need_machine NAME...: one of them, as `uname -m` prints it.
need_machine() {
    local names=$*
    [[ " $names " == *" $(uname -m) "* ]] || skip "needs ${names// / or }"
}

# Stacks through code that has neither unwind tables nor frame pointers.
need_code_reader() {
    [[ $(uname -m) != x86_64 ]] || need_feature ZYDIS
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

# Sets CGROUP to a new one, which goes when the test ends. `sh -c "$JOIN" "$CGROUP" COMMAND...`
# runs a command in it.
make_cgroup() {
    need_root
    local root
    root=$(awk '$3 == "cgroup" && $4 ~ /perf_event/ { v1 = $2 } $3 == "cgroup2" { v2 = $2 }
        END { print v1 ? v1 : v2 }' /proc/self/mounts)
    CGROUP=$root/flamewalk-test-$$
    if [[ ! $root ]] || ! mkdir "$CGROUP"; then
        skip "cannot make a cgroup"
    fi
    at_exit "wait_until rmdir '$CGROUP'"
}

# shellcheck disable=SC2016,SC2034 # for the inner shell
JOIN='echo $$ >"$0/cgroup.procs" && exec "$@"'

# Runs a command as an ordinary user.
unprivileged() {
    if ((EUID == 0)); then
        setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
    else
        "$@"
    fi
}

# Starts a command in the background, as $!, and ends it with the test.
start() {
    "$@" &
    started+=($!)
}

# wait_until COMMAND...
wait_until() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || fail "waited in vain for: $*"
        sleep 0.02
    done
}

# build SOURCE [FLAG...]: compiles workloads/NAME.c or NAME.cpp to ./NAME, by default with -O2.
build() {
    local source=$1 compiler=gcc built
    shift
    [[ $source != *.cpp ]] || compiler=g++
    built=$SCRATCH/workloads/$(cksum <<<"$source $*" | tr ' ' -)
    if [[ ! -e $built ]]; then
        # Another test may be building the same.
        "$compiler" -O2 -D_GNU_SOURCE -pthread "$TESTS/workloads/$source" -o "$built.$$" "$@" -ldl || return
        mv "$built.$$" "$built"
    fi
    cp "$built" "${source%.*}"
}

# record [OPTION...] -- COMMAND...: leaves out.zst, the summary in log, and in stacks the folded
# lines without their kernel frames.
record() {
    flamewalk record -o out.zst "$@" 2>log || fail "record failed with status $?: $(cat log)"
    unfold out.zst
}

# start_recording OPTION...: returns once sampling has begun.
start_recording() {
    rm -f log
    start flamewalk record -o out.zst "$@" 2>log
    recorder=$!
    wait_until grep -qs recording log
}

# Leaves the same files as `record`.
finish_recording() {
    kill -INT "$recorder"
    wait "$recorder" || fail "record failed with status $?: $(cat log)"
    unfold out.zst
}

# cpu_time PID: the milliseconds that all its threads have used, in steps of 10.
cpu_time() {
    awk '{ sub(/.*\) /, ""); print ($12 + $13) * 10 }' "/proc/$1/stat"
}

# has_used PID MILLISECONDS
has_used() {
    (($(cpu_time "$1") >= $2))
}

# let_run PID MILLISECONDS: waits until it has used that much more CPU time.
let_run() {
    wait_until has_used "$1" $(($(cpu_time "$1") + $2))
}

# record_running PID MILLISECONDS [OPTION...]: like `record -p PID -d`, but for that much of the
# process's CPU time, however busy the machine is.
record_running() {
    start_recording -p "$1" "${@:3}"
    let_run "$1" "$2"
    finish_recording
}

unfold() {
    zstd -dcq "$1" | sed -E 's/;[^;]*_\[k\]//g' >stacks
}

# count [PATTERN [AMONG]]: the weight of the stacks that match both extended regular expressions.
count() {
    PATTERN=${1-} AMONG=${2-} awk '{ n = $NF; sub(/ [0-9]+$/, "") }
        $0 ~ ENVIRON["AMONG"] && $0 ~ ENVIRON["PATTERN"] { sum += n }
        END { printf "%.0f\n", sum }' stacks
}

show_stacks() {
    awk '{ print $NF, $0 }' stacks | sort -rn | sed -n '1,8s/^[^ ]* //p' >&2
}

# expect_share PATTERN LEAST [MOST [AMONG]]: the percentage of the stacks, or of those that match
# AMONG, that match PATTERN.
expect_share() {
    local part whole
    part=$(count "$1" "${4-}")
    whole=$(count "${4-}")
    ((whole >= 50 && 100 * part >= $2 * whole && 100 * part <= ${3:-100} * whole)) && return
    show_stacks
    fail "$part of $whole samples match '$1'; expected $2% to ${3:-100}% of at least 50"
}

expect_no_stack() {
    [[ -s stacks ]] || fail "there are no stacks in which to look for '$1'"
    (($(count "$1") == 0)) || fail "a stack matches '$1': $(grep -E -m 1 -- "${1%$}" stacks)"
}

# expect_between VALUE LEAST MOST
expect_between() {
    [[ $1 =~ ^-?[0-9]+$ ]] || fail "'$1' is not an integer"
    (($1 >= $2 && $1 <= $3)) || fail "$1 is not between $2 and $3"
}

# expect_near VALUE TRUTH PERCENT
expect_near() {
    (($2 > 0)) || fail "the true value is $2, which proves nothing"
    expect_between "$1" $(($2 * (100 - $3) / 100)) $((($2 * (100 + $3) + 99) / 100))
}

# expect_time PATTERN MILLISECONDS [PERCENT]: the stacks that match add up to that time at the
# default rate, within 10% unless PERCENT is given.
expect_time() {
    expect_near "$(count "$1")" "$(periods "$2")" "${3:-10}"
}

expect_equal() {
    [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# search FILE PATTERN: reads FILE, which may be a pipe, to its end. It must hold something.
search() {
    local status=0
    cat -- "$1" >"$ASIDE.text" || fail "cannot read $1"
    [[ -s $ASIDE.text ]] || fail "$1 is empty, so looking for '$2' in it proves nothing"
    grep -Eq -- "$2" "$ASIDE.text" || status=$?
    ((status < 2)) || fail "cannot search for '$2'"
    return $status
}

# expect_text FILE PATTERN
expect_text() {
    search "$1" "$2" || fail "no '$2' in $1: $(head -c 3000 "$ASIDE.text")"
}

expect_no_text() {
    ! search "$1" "$2" || fail "found '$2' in $1: $(grep -aE -m 3 -- "$2" "$ASIDE.text")"
}

expect_empty() {
    cmp -s -- "$1" /dev/null || fail "$1 is missing or not empty: $(head -c 3000 "$1")"
}

# expect_status STATUS COMMAND...: leaves the command's standard error in log.
expect_status() {
    local expected=$1 status=0
    shift
    "$@" 2>log || status=$?
    ((status == expected)) || fail "status $status, expected $expected, from $*: $(cat log)"
}

# periods MILLISECONDS: how many samples that is at the default rate.
periods() {
    echo $(($1 * 970 / 1000))
}

# pretending WHAT COMMAND...: see workloads/pretend.c.
pretending() {
    build pretend.c -shared -fPIC
    PRETEND=$1 LD_PRELOAD=$PWD/pretend ASAN_OPTIONS=verify_asan_link_order=0 "${@:2}"
}
