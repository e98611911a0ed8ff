# shellcheck shell=bash
# Node's functions, read from outside. The workload runs each kind of code inside `repeat`.

KINDS=$TESTS/workloads/v8_kinds.js
REPEAT='JS:.repeat '

# chain FUNCTION...: a pattern for these functions calling each other, in any tier.
chain() {
    local name pattern=
    for name; do
        pattern+=";JS:.$name [^;]*v8_kinds\\.js:[0-9]+:[0-9]+_\\[[ji]\\]"
    done
    echo "$pattern"
}

line_of() {
    grep -n -- "$1" "$KINDS" | cut -d: -f1
}

# expect_lines: the hot loop has its line, and so has the call of it.
expect_lines() {
    flamewalk report --by line --limit 0 --focus 'JS:.inner' out.zst >lines
    expect_text lines "v8_kinds\\.js:$(line_of 'the hot line')\\b"
    expect_text lines "v8_kinds\\.js:$(line_of 'the calling line')\\b"
}

test_inlined_calls() {
    need_program node
    local node
    for node in $(each_version node); do
        record -- "$node" --no-concurrent-recompilation "$KINDS" calls $((250 * ${SLOWDOWN:-1}))
        expect_share "$(chain outer middle inner)" 75 100 "$REPEAT"
        expect_text stacks "JS:[*+]inner [^;]*:$(line_of '^function inner'):15_\\[i\\]"
        expect_no_stack "$(chain inner inner)|$(chain outer inner)"
        expect_lines
        expect_no_text log 'no function names'
    done
}

test_interpreted_and_baseline() { # timed
    need_program node
    local node switches
    for node in $(each_version node); do
        record -- "$node" --jitless "$KINDS" calls 120
        expect_share ';JS:~outer [^;]*;JS:~middle [^;]*;JS:~inner ' 85 100 "$REPEAT"
        expect_lines
        switches=(--always-sparkplug --no-opt)
        ! "$node" --no-maglev -e '' 2>/dev/null || switches+=(--no-maglev)
        record -- "$node" "${switches[@]}" "$KINDS" calls 120
        expect_share ';JS:\^outer [^;]*;JS:\^middle [^;]*;JS:\^inner ' 85 100 "$REPEAT"
        expect_lines
    done
}

test_maglev() {
    need_program node
    local node tried=0
    for node in $(each_version node); do
        (($("$node" -p 'parseInt(process.versions.node)') >= 24)) || continue
        record -- "$node" --no-turbofan --no-concurrent-recompilation "$KINDS" calls 200
        expect_share ';JS:\+middle [^;]*;JS:\+inner [^;]*_\[i\]' 60 100 "$REPEAT"
        tried=1
    done
    ((tried)) || missing_version "Node 24 or later"
}

test_regexp_and_wasm() {
    need_program node
    local node
    for node in $(each_version node); do
        record -- "$node" "$KINDS" regexp 120
        expect_share "$(chain match).*;RegExp:\\(a\\|b\\)\\+\\?c\\{2\\}_\\[j\\]" 70 100 "$REPEAT"
        record -- "$node" "$KINDS" wasm 120
        expect_share ';JS:spin-0-(liftoff|turbofan)_\[j\]' 80 100 "$REPEAT"
        expect_text stacks ';JS:wasm-function\[1\]-1-liftoff_\[j\];JS:spin-0'
    done
}

test_worker() {
    need_program node
    record -- node "$KINDS" worker 200
    expect_share "node::worker::Worker::Run.*$(chain outer).*$(chain inner)" 70 100 "$REPEAT"
}

test_closures_are_one_function() {
    need_program node
    record -- node "$KINDS" closures 200
    expect_share "$(chain closure inner)" 70 100 "$REPEAT"
    expect_equal "$(grep -Eo 'closure [^;]*js:[0-9:]+' stacks | sort -u | wc -l)" 1
}

test_attach() {
    need_program node
    start node "$KINDS" calls 60000
    let_run $! 600 # Debian's own build takes 300 ms to start
    record_running $! 250
    expect_share "^[^;]+;_start;.*$(chain outer middle inner)" 85
}

test_freed_code_lends_no_name() {
    need_program node
    record -- node --expose-gc "$KINDS" churn 700
    expect_share 'JS:.(even|odd) [^;]*;JS:.caller[0-9]+ ' 90 100 'JS:.(even|odd) '
    expect_no_stack 'JS:.even .*calle[er][0-9]*[13579] |JS:.odd .*calle[er][0-9]*[02468] '
    grep -Eo 'caller[0-9]+ [^;]*;JS:.callee[0-9]+' stacks >pairs
    expect_equal "$(grep -Evc 'caller([0-9]+) .*callee\1$' pairs || true)" 0
}

test_perf_map_doubles_no_frame() { # timed
    need_program node
    local switch pid
    for switch in --perf-basic-prof --perf-prof; do
        record -- node "$switch" --interpreted-frames-native-stack "$TESTS/workloads/nest.js" 200 >output
        pid=$(cat output)
        rm -f "/tmp/perf-$pid.map"
        expect_share 'nest\.js:1:1_\[j\];JS:.outer [^;]*;JS:.inner [^;]*$' 90 100 'JS:.outer '
        expect_no_stack 'outer .*outer |inner .*inner '
    done
}

test_annotate() {
    need_program node
    need_machine x86_64
    need_feature ZYDIS
    record -- node --no-concurrent-recompilation "$KINDS" calls 250
    flamewalk annotate --by instruction 'JS:*outer' out.zst >listing
    expect_text listing "v8_kinds\\.js:$(line_of 'the hot line') in JS:\\*inner"
    expect_text listing '^ +[0-9.]+% +[0-9]+ .* (imul|and|add|mov|cmp|lea)'
}

test_a_modules_file_is_its_path() {
    need_program node
    echo 'function hot() { let s = 0; for (let i = 0; i < 3e8; i++) s ^= i; return s; } hot();' >'mein ü.mjs'
    record -- node 'mein ü.mjs'
    flamewalk annotate hot out.zst >listing
    expect_text listing 'function hot\(\) \{ let'
}
