# shellcheck shell=bash
# Callers of generated code that has neither frame pointers nor unwind tables.

readonly MAIN='^frameless;_start;.*;main;drive'

test_frameless_code_has_its_callers() {
    need_machine x86_64
    need_feature ZYDIS
    build frameless.cpp -O0 -fomit-frame-pointer
    record -- ./frameless
    expect_share "$MAIN;unrolled_\[j\]$" 97 100 'unrolled_\[j\]$'
    expect_share "$MAIN;by_slot_\[j\]$" 97 100 'by_slot_\[j\]$'
    expect_share "$MAIN;outer_\[j\];inner_\[j\];callback$" 97 100 'callback$'
}

test_generated_code_of_children_that_live_for_milliseconds() { # timed
    need_machine x86_64
    need_feature ZYDIS
    build brief_children.c -fomit-frame-pointer
    record -- ./brief_children
    expect_share '^brief_children;_start;.*;main;child;\[jit\]' 70 100 '\[jit\]'
}

test_tables_alone_mark_the_stack_and_invent_nothing() {
    need_machine x86_64
    build frameless.cpp -O0 -fomit-frame-pointer
    record --unwind dwarf -- ./frameless
    expect_share '^frameless;\[truncated\];[^;]+_\[j\]' 100 100 '_\[j\]'
}

test_luajit_traces() {
    need_machine x86_64
    need_feature ZYDIS
    need_program luajit
    record -- luajit -e 'local sum = 0 for i = 1, 2e7 do sum = sum + math.sin(i) end'
    expect_share ';lua_pcall;.*_\[j\]' 97 100 '_\[j\]'
    expect_share 'truncated' 0 3
}
