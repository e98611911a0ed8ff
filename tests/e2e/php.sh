# shellcheck shell=bash
# PHP's functions, read from outside.

CALLS=$TESTS/workloads/calls.php
JIT=(-d opcache.enable_cli=1 -d opcache.jit_buffer_size=16M -d opcache.file_update_protection=0)

# Shortens each of PHP's frames in ./stacks to its function's name.
shorten() {
    sed -E -i 's/:[^;:]*calls\.php//g; s/php::(App\\)?//g; s/_\[j\]//g' stacks
}

expect_each_kind_of_call() {
    expect_share 'truncated' 0 2
    shorten
    expect_share ';\{main\};methods;Shape::make;Shape::area;spin' 85 100 ';methods'
    expect_share ';magic;(Shape::__call|.*;execute_ex;Shape::__get);spin' 85 100 ';magic'
    expect_share ';closures;array_map;.*;execute_ex;\{closure:25\};spin' 85 100 ';closures'
    expect_share ';generators;.*;execute_ex;outer;middle;inner;spin' 85 100 ';generators'
    expect_share ';execute_ex;fibered;spin' 85 100 ';fibered'
    expect_share ';\{main\};builtins;md5;.*MD5' 85 100 ';builtins'
}

test_interpreted_calls_and_their_lines() {
    need_program php
    local php
    for php in $(each_version php); do
        record -- "$php" -n "$CALLS" 0.1 >output
        expect_each_kind_of_call
        flamewalk report --by line --sort total -n 0 out.zst >lines
        expect_text lines 'calls\.php:7 +php::App.spin:'
        expect_text lines 'calls\.php:13 +php::App.Shape::area:'
    done
}

test_both_jits() { # timed
    need_machine x86_64
    need_program php
    local php jit loading
    for php in $(each_version php); do
        loading=(-d zend_extension=opcache)
        ! "$php" -n -r 'exit(extension_loaded("Zend OPcache") ? 0 : 1);' || loading=()
        for jit in tracing function; do
            local command=("$php" -n "${loading[@]}" "${JIT[@]}" -d "opcache.jit=$jit")
            expect_equal "$("${command[@]}" -r 'echo opcache_get_status()["jit"]["on"];')" 1
            record -- "${command[@]}" "$CALLS" 0.1 >output
            expect_each_kind_of_call
        done
    done
}

test_attaching_to_a_pool_with_opcache() {
    local server pool=$PWD/pool
    server=$(compgen -G '/usr/sbin/php-fpm*' | tail -n 1) || missing "php-fpm is not installed"
    need_program cgi-fcgi
    printf '%s\n' "error_log = $pool.log" '[pool]' "listen = $pool.socket" 'pm = static' \
        'pm.max_children = 1' 'pm.max_requests = 2' >pool.conf
    start setsid "$server" -F -R -n -y pool.conf -d zend_extension=opcache \
        -d opcache.file_update_protection=0
    local master=$!
    at_exit "kill -KILL -- -$master 2>/dev/null || true" # it leads a group with its workers
    wait_until grep -qs 'ready to handle' pool.log
    start_recording -p "$master,$(pgrep -P "$master")"
    for _ in 1 2 3; do # the last goes to a new worker
        SCRIPT_FILENAME=$CALLS REQUEST_METHOD=GET SECONDS_EACH=0.04 \
            cgi-fcgi -bind -connect "$pool.socket" >output
        expect_text output 'done'
    done
    finish_recording
    expect_each_kind_of_call
}
