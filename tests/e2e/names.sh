# shellcheck shell=bash
# Native and kernel names in real profiles. The unit tests cover the many forms of ELF and DWARF.

readonly INLINED=';main;holder;outer_inline_\[i\];inner_inline_\[i\]$'

# Strips ./inlines, and leaves its debug file as $1.
split_off() {
    mkdir -p "$(dirname "$1")"
    objcopy --only-keep-debug inlines "$1"
    strip inlines
}

# plugin NAME: builds NAME.so, whose busy function is NAME.
plugin() {
    build plugin.c -shared -fPIC "-DNAME=$1"
    mv plugin "$1.so"
}

test_inlined_calls() {
    build inlines.c -g
    record -- ./inlines
    expect_share "$INLINED" 85
}

test_stripped_code_has_no_borrowed_name() {
    build inlines.c -rdynamic -s
    record -- ./inlines
    expect_share ';main;\[inlines\+0x[0-9a-f]+\]$' 85
}

test_debug_directory() {
    build inlines.c -g -Wl,--build-id=0xabcdef01
    split_off debug/.build-id/ab/cdef01.debug
    record --debug-dir debug -- ./inlines
    expect_share "$INLINED" 85
}

test_debuglink_with_dwz() {
    need_program dwz
    build inlines.c -g
    cp inlines twin
    dwz -m common -r inlines twin
    split_off inlines.debug
    objcopy --add-gnu-debuglink=inlines.debug inlines
    record -- ./inlines
    expect_share "$INLINED" 85
}

test_split_dwarf() {
    gcc -O2 -g -gsplit-dwarf "$TESTS/workloads/inlines.c" -o inlines
    record -- ./inlines
    expect_share "$INLINED" 85
}

test_debug_directory_of_a_container() {
    need_root
    [[ -d /usr/lib/debug ]] || missing "there is no /usr/lib/debug to mount over"
    unshare --mount true || skip "cannot make a mount namespace"
    build inlines.c -g -Wl,--build-id=0xabcdef02
    split_off debug/.build-id/ab/cdef02.debug
    record -- unshare --mount sh -c 'mount --bind debug /usr/lib/debug && exec ./inlines'
    expect_share "$INLINED" 85 100 '^inlines;'
}

test_root_reads_no_debug_file_that_the_user_cannot() {
    need_root
    local as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    build inlines.c -g
    split_off inlines.debug
    objcopy --add-gnu-debuglink=inlines.debug inlines
    record -- "${as_user[@]}" ./inlines
    expect_share "$INLINED" 85 100 '^inlines;'
    chmod 600 inlines.debug
    record -- "${as_user[@]}" ./inlines
    expect_share ';\[inlines\+0x[0-9a-f]+\]$' 85 100 '^inlines;'
    expect_no_stack holder
}

# serve_debug_files [SECONDS]: serves the directory `served`, and takes that long to answer.
serve_debug_files() {
    need_program python3
    python3 -c 'import ctypes; ctypes.CDLL("libdebuginfod.so.1")' || missing "no libdebuginfod"
    start python3 "$TESTS/workloads/debug_server.py" "$@" 2>requests
    wait_until test -s port
    DEBUGINFOD_URLS=http://127.0.0.1:$(<port)
    export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
}

test_debuginfod_only_on_request() {
    build inlines.c -g -Wl,--build-id=0xabcdef03
    split_off served/buildid/abcdef03/debuginfo
    serve_debug_files

    record -- ./inlines
    expect_no_stack holder
    expect_empty requests
    record --debuginfod -- ./inlines
    expect_share "$INLINED" 85

    DEBUGINFOD_URLS='' expect_status 125 flamewalk record --debuginfod -- true
    expect_text log 'DEBUGINFOD_URLS names no server'
}

test_unwind_tables_from_debuginfod() {
    build chain.c -g -fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--build-id=0xabcdef04
    mkdir -p served/buildid/abcdef04
    objcopy --only-keep-debug chain served/buildid/abcdef04/debuginfo
    strip chain
    serve_debug_files
    record --debuginfod --unwind dwarf -- ./chain plain 2500
    flamewalk export --from 2s out.zst -o late.zst
    unfold late.zst
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 90
}

test_slow_debuginfod_holds_up_no_interval() { # timed
    build chain.c -Wl,--build-id=0xabcdef05
    serve_debug_files 30
    local began=$SECONDS
    flamewalk record -q --debuginfod --every 500ms -o 'part-%H%M%S.zst' -- \
        sh -c './chain plain 1600; echo part-* >written'
    expect_between $((SECONDS - began)) 1 20
    expect_between "$(wc -w <written)" 2 40
    flamewalk export part-*.zst -o all.zst
    unfold all.zst
    expect_between "$(count ';main;plain;outer')" "$(periods 1500)" "$(periods 1700)"
}

test_deleted_binary() {
    build inlines.c -g
    record -- ./inlines delete
    [[ ! -e inlines ]]
    expect_share "$INLINED" 85
}

test_replaced_binary() {
    build inlines.c -g -Dholder=usurper
    mv inlines replacement
    build inlines.c -g
    record -- ./inlines replacement
    [[ ! -e replacement ]]
    expect_share "$INLINED" 85
}

test_libraries_in_turn_at_one_address() { # timed
    plugin first
    plugin other
    build plugin_host.c -ldl
    record -- ./plugin_host ./first.so ./other.so >addresses
    expect_equal "$(sort -u addresses | wc -l)" 1
    expect_share ';run;first$' 35 60
    expect_share ';run;other$' 35 60
}

test_library_written_over_in_place() { # timed
    plugin first
    plugin other
    build plugin_host.c -ldl
    record -- ./plugin_host ./first.so '!cat other.so >first.so' ./first.so '!sleep 0.5; : >first.so'
    expect_share ';run;first$' 25 60 '^plugin_host;'
    expect_share ';run;other$' 35 60 '^plugin_host;'
}

test_cpp() {
    need_feature LIBIBERTY
    build templates.cpp -g
    record -- ./templates
    expect_share ';main;shop::Widget<int>::run;shop::Widget<int>::each<[^;]*;[^;]*operator\(\)_\[i\];shop::\(anonymous namespace\)::Gear::turn_\[i\]$' 85
}

test_rust() {
    need_feature LIBIBERTY
    rustc --version || missing "rustc is not installed"
    rustc -O -g "$TESTS/workloads/inlines.rs"
    record -- ./inlines
    expect_share ';inlines::drive;<inlines::Gear as inlines::Turn>::turn_\[i\]' 85
}

test_go() {
    need_program go
    local go
    for go in $(each_version go); do
        GOFLAGS='' GOPROXY=off "$go" build -o inlines "$TESTS/workloads/inlines.go"
        record -- ./inlines
        expect_share ';main\.cold;main\.\(\*counter\)\.add_\[i\]$' 80
        strip inlines
        record -- ./inlines
        expect_share ';main\.cold;main\.\(\*counter\)\.add_\[i\]$' 80
    done
}

test_kernel() {
    need_root
    grep -q '^f' /proc/kallsyms || skip "the kernel hides its addresses"
    build chain.c
    record -- ./chain kernel 200
    zstd -dcq out.zst >stacks
    expect_share ';(vfs|ksys)_read_\[k\];' 70
}

test_section_that_claims_to_be_huge() {
    need_program python3
    build chain.c
    local section table index
    for section in .symtab .eh_frame; do
        table=$(readelf -h chain | awk '/Start of section headers/ { print $5 }')
        index=$(readelf -SW chain | sed -n "s/^ *\[ *\([0-9]*\)\] $section .*/\1/p")
        cp chain huge
        python3 -c 'import sys
with open("huge", "r+b") as file:
    file.seek(int(sys.argv[1]))
    file.write((48 << 30).to_bytes(8, "little"))
    file.truncate(49 << 30)' $((table + 64 * index + 32))
        record -- ./huge plain 100
        expect_share '^huge;' 95
    done
}

# flamewalk is stopped while the file is another program, and finds the first one there again.
test_program_written_over_and_back() {
    build chain.c -Dleaf=other_leaf
    mv chain other
    build chain.c
    ln -s program first && ln -s program second
    cat >script <<'END'
cp chain program && ./first plain 150 && sleep 0.3
kill -STOP $PPID
cp other program && ./second plain 60 && sleep 0.05 && cp chain program
kill -CONT $PPID
END
    record --stack-size 4096 -- sh script
    expect_between "$(count '^second;')" 20 200
    expect_no_stack '^second;.*;leaf$'
}
