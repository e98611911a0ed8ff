# shellcheck shell=bash
# LuaJIT's functions, read from outside.

CALLS=$TESTS/workloads/calls.lua

need_luajit() {
    need_machine x86_64
    need_program luajit
}

# Shortens each of Lua's frames in ./stacks to its function's name.
shorten() {
    sed -E -i 's/:[^;:]*\.lua//g; s/lua:://g; s/_\[j\]//g' stacks
}

expect_each_kind_of_call() {
    expect_share 'truncated' 0 2
    shorten
    expect_share ';lua_pcall;lj_vm;\(main\);kinds\.modules;Shape\.area;spin' 85 100 'kinds\.modules'
    expect_share 'kinds\.tails;jumped;spin' 85 100 'kinds\.tails'
    expect_share 'metamethods;pcall;\(anonymous:39\);__index;spin' 85 100 'kinds\.metamethods'
    expect_share 'coroutines;next_value;lj_vm;produce;spin' 85 100 'kinds\.coroutines'
    expect_share 'callbacks;.*qsort.*;lj_vm;compare;spin' 85 100 'kinds\.callbacks'
    expect_share 'kinds\.foreign;.*memchr' 85 100 'kinds\.foreign'
}

test_interpreted_calls_and_their_lines() {
    need_luajit
    local luajit
    for luajit in $(each_version luajit); do
        record -- "$luajit" -joff "$CALLS" 0.1
        expect_each_kind_of_call
        expect_share 'kinds\.inlined;store' 75 100 'kinds\.inlined'
        flamewalk report --by line --sort total -n 0 out.zst >lines
        expect_text lines 'calls\.lua:10 +lua::spin:'
        expect_text lines 'shape\.lua:2 +lua::Shape\.area:'
    done
}

test_traces_and_the_calls_inlined_in_them() { # timed
    need_luajit
    local luajit
    for luajit in $(each_version luajit); do
        record -- "$luajit" "$CALLS" 0.1
        expect_each_kind_of_call
        expect_share 'kinds\.inlined;store_\[i\];.*sin' 10 100 'kinds\.inlined'
    done
}

test_attaching_to_traces_that_keep_exiting() {
    need_luajit
    start luajit -Omaxside=0 -e 'local function odd(i) if i % 2 == 1 then return 1 end return 2 end
        local function count() local n = 0 for i = 1, 1e6 do n = n + odd(i) end return n end
        while true do count() end'
    local pid=$!
    let_run $pid 50
    record_running $pid 300
    expect_share ';lua_pcall;lj_vm[^;]*;lua::\(main\)[^;]*;lua::count:' 85
    expect_share 'truncated' 0 3
}

test_a_host_with_a_state_on_each_thread() {
    need_luajit
    [[ -e /usr/include/luajit-2.1/lua.h ]] || missing "libluajit-5.1-dev is not installed"
    build lua_host.c -lluajit-5.1
    record -- ./lua_host
    shorten
    expect_share ';main;lj_vm;first;host_function;host_function;lj_vm;called_back;spin' 30 65
    expect_share ';resume_often;lj_vm;second;spin' 30 65
    expect_no_stack 'first.*second|second.*first|resume_often.*first|;main;.*second'
}

test_a_thread_in_mprotect_keeps_its_frames() { # timed
    need_luajit
    need_root
    chrt -f 1 true || skip "may not use real-time scheduling"
    record -- luajit -joff -e 'local ffi = require "ffi"
        ffi.cdef "void *memalign(size_t, size_t); int mprotect(void *, size_t, int);"
        local size = 2^24
        local area = ffi.C.memalign(2^16, size)
        ffi.fill(area, size, 1)
        local function protect() ffi.C.mprotect(area, size, 1) ffi.C.mprotect(area, size, 3) end
        while os.clock() < 0.4 do protect() end'
    expect_share 'lua::\(main\).*;mprotect' 70 100 ';mprotect'
}
