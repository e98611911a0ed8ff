# shellcheck shell=bash
# Helpers for the end-to-end tests. tests/run sets TESTS, BUILD and SCRATCH, and puts flamewalk on
# the PATH.
set -Eeu
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR

started=()
last_words=:
trap '((${#started[@]} == 0)) || kill -KILL "${started[@]}" 2>/dev/null || true
    eval "$last_words"' EXIT

# at_exit CODE: runs when the test ends, after what it started has been killed.
at_exit() {
    last_words="$1; $last_words"
}

fail() {
    echo "$*" >&2
    exit 1
}

# A line for the results, even if the test passes.
note() {
    echo "note: $*"
}

skip() {
    echo "$*"
    exit 77
}

need_program() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

# need_feature ZYDIS|CAPSTONE|LIBIBERTY|JANSSON
need_feature() {
    [[ $FEATURES == *HAVE_$1* ]] || skip "built without ${1,,}"
}

# need_machine x86_64|aarch64
need_machine() {
    [[ $(uname -m) == "$1" ]] || skip "needs $1"
}

# Stacks through code that has neither unwind tables nor frame pointers.
need_code_reader() {
    [[ $(uname -m) != x86_64 ]] || need_feature ZYDIS
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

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
    [[ -e $built ]] ||
        "$compiler" -O2 -D_GNU_SOURCE -pthread "$TESTS/workloads/$source" -o "$built" "$@"
    cp "$built" "${source%.*}"
}

# record [OPTION...] -- COMMAND...: leaves out.zst, the summary in log, and in stacks the folded
# lines without their kernel frames.
record() {
    flamewalk record -o out.zst "$@" 2>log || fail "record failed with status $?: $(cat log)"
    unfold out.zst
}

unfold() {
    zstd -dcq "$1" | sed -E 's/;[^;]*_\[k\]//g' >stacks
}

# count [PATTERN]: the weight of the stacks that match an extended regular expression.
count() {
    PATTERN=${1-} awk '{ n = $NF; sub(/ [0-9]+$/, "") } $0 ~ ENVIRON["PATTERN"] { sum += n }
        END { printf "%.0f\n", sum }' stacks
}

show_stacks() {
    awk '{ print $NF, $0 }' stacks | sort -rn | head -n 8 | cut -d ' ' -f 2- >&2
}

# expect_share PATTERN LEAST [MOST [AMONG]]: the percentage of the stacks, or of those that match
# AMONG, that match PATTERN.
expect_share() {
    local part whole
    part=$(count "$1")
    whole=$(count "${4-}")
    ((whole >= 50 && 100 * part >= $2 * whole && 100 * part <= ${3:-100} * whole)) && return
    show_stacks
    fail "$part of $whole samples match '$1'; expected $2% to ${3:-100}% of at least 50"
}

expect_no_stack() {
    (($(count "$1") == 0)) || fail "a stack matches '$1': $(grep -E -m 1 -- "${1%$}" stacks)"
}

# expect_between VALUE LEAST MOST
expect_between() {
    (($1 >= $2 && $1 <= $3)) || fail "$1 is not between $2 and $3"
}

expect_equal() {
    [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# expect_text FILE PATTERN
expect_text() {
    grep -Eq -- "$2" "$1" || fail "no '$2' in $1: $(head -c 3000 "$1")"
}

expect_no_text() {
    ! grep -E -m 3 -- "$2" "$1" >&2 || fail "found '$2' in $1"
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
