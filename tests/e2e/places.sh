# shellcheck shell=bash
# Binaries and processes keep their names wherever they lie.

test_moved_text() {
    build unusual.c
    record -- ./unusual moved-text
    expect_share '^unusual;_start;.*;main;work(;|$)' 90
    start ./unusual moved-text 60000 >said
    wait_until test -s said
    record_running $! 200
    expect_share '^unusual;_start;.*;main;work(;|$)' 97
}

# Each layer numbers its inodes from the start.
test_two_binaries_with_one_inode_number() {
    need_root
    build unusual.c
    build chain.c
    mkdir a b both
    cat >script <<'END'
mount -t tmpfs none a && mount -t tmpfs none b && cp chain a && cp unusual b &&
    mount -t overlay none -o lowerdir=a:b both || exit 0
touch mounted
both/chain plain 100 && both/unusual plain
END
    unshare --mount true || skip "cannot make a mount namespace"
    record -- unshare --mount sh script
    [[ -e mounted ]] || skip "cannot mount an overlay"
    expect_share '^unusual;_start;.*;main;work(;|$)' 95 100 '^unusual;'
}

test_process_whose_first_thread_is_called_main_thread() {
    build unusual.c
    record -- ./unusual main-thread 100
    expect_share '^unusual(;|$)' 100
    flamewalk export --thread MainThread out.zst -o - >stacks
    expect_text stacks ';main;work'
    start ./unusual main-thread 60000 >said
    wait_until test -s said
    record_running $! 200
    expect_share '^unusual(;|$)' 100
}

test_hot_stripped_binary_gets_advice() {
    build unusual.c -s
    record -- ./unusual plain 100
    expect_text log 'unusual is stripped, and its unnamed functions took (9.|100)\..%.*--debuginfod'
    build unusual.c
    record -- ./unusual plain 100
    expect_no_text log 'is stripped'
}
