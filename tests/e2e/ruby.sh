# shellcheck shell=bash
# Ruby's own methods, read from outside with nothing switched on.

# in_ruby NAME...: a pattern for those frames, each called by the one before, with only native
# frames between them.
in_ruby() {
    local name pattern=
    for name; do
        pattern+="${pattern:+(;([^r]|r[^b]|rb[^:])[^;]*)*;}rb::$name(:[^:;][^;]*|_[[]j])"
    done
    echo "$pattern"
}

FILLING=('Shop::Cart\.fill' 'Shop::Cart#total')

# Leaves the system's version in `ruby`, and the newest in `newest`.
prepare() {
    need_program ruby
    cp "$TESTS/workloads/script.rb" .
    ruby=$(each_version ruby | sed -n 1p)
    newest=$(each_version ruby | sed -n '$p')
}

# The smallest room for code, since 3.1 fills all of it when it starts.
need_yjit() {
    YJIT=(--yjit --yjit-exec-mem-size=8)
    "$1" "${YJIT[@]}" -e 'exit RubyVM::YJIT.enabled?' 2>/dev/null || skip "$1 has no YJIT"
}

# expect_only_under NAME...: the last of those frames is seen, and only under the others.
expect_only_under() {
    local whole
    whole=$(count "$(in_ruby "${@: -1}")")
    expect_between "$whole" 20 100000
    expect_equal "$(count "$(in_ruby "$@")")" "$whole"
}

expect_names() {
    expect_only_under '<main>' 'Object#for_a_while' 'block in <main>' 'Shop::Sorting\.order' 'Array#sort' \
        'block in Shop::Sorting\.order'
    expect_only_under 'Object#for_a_while' 'block in <main>' 'Shop::Cart#discount'
    expect_share "$(in_ruby 'Shop::Cart#discount' 'Shop::Cart#total')" 30 70 'rb::Shop::Cart#total'
    expect_share "rb::Array#sort[^;]*;rb_ary_sort.*qsort_r.*$(in_ruby 'block in Shop::Sorting\.order' "${FILLING[@]}")" \
        30 70 'rb::Shop::Cart#total'
    expect_no_text log 'no function of its script'
}

# place_of COMMENT
place_of() {
    printf 'script\\.rb:%s\\b' "$(grep -n "# $1\$" script.rb | cut -d : -f 1)"
}

test_names_and_lines_as_an_ordinary_user() {
    prepare
    chmod 777 .
    for ruby in $(each_version ruby); do
        unprivileged flamewalk record -o out.zst -- "$ruby" --disable-gems script.rb names 150 2>log
        unfold out.zst
        expect_names
        flamewalk report --by line --limit 0 out.zst >lines
        expect_text lines "$(place_of summing)"
        expect_text lines "$(place_of filling)"
    done
}

test_yjit_keeps_callers_and_guesses_no_line() {
    prepare
    need_machine x86_64
    need_code_reader
    for ruby in $(each_version ruby); do
        need_yjit "$ruby"
        record -- "$ruby" --disable-gems "${YJIT[@]}" script.rb names 150
        expect_names
        expect_share '^[^;]*;_start;.*rb::Shop::Cart#total' 98 100 'rb::Shop::Cart#total'
        flamewalk report --by line --limit 0 out.zst >lines
        expect_text lines "$(place_of filling)"
        expect_text lines '^ *[1-9][0-9]\.[0-9]%.*\[no line\] +rb::Shop::Cart#total'
    done
}

test_threads_fibers_workers_and_ractors() {
    prepare
    for ruby in $(printf '%s\n' "$ruby" "$newest" | uniq); do
        record -- "$ruby" --disable-gems script.rb threads 150
        expect_only_under 'block in <main>' 'Object#in_thread' 'Object#for_a_while' 'block in Object#in_thread'
        expect_only_under 'block in <main>' 'Kernel#loop' 'block \(2 levels\) in <main>' 'Object#in_fiber'
        expect_only_under '<main>' 'Kernel#fork' 'block in <main>' 'Object#in_worker'
        expect_only_under 'block in <main>' 'Object#in_ractor'
        expect_share "$(in_ruby 'block in Object#without_gvl' 'Zlib::Deflate\.deflate').*;rb_nogvl;.*;deflate" \
            80 100 ';rb_nogvl;.*;deflate'
        expect_no_stack 'rb::<main>.*rb::Object#(in_thread|in_fiber|in_ractor|without_gvl)'
    done
}

test_exceptions_and_abandoned_fibers() {
    prepare
    record -- "$newest" --disable-gems script.rb raising 200
    expect_only_under 'block in <main>' 'Object#recover' 'rescue in Object#recover'
    expect_only_under 'Enumerator::Generator#each' 'block \(2 levels\) in <main>' 'Object#in_fiber'
    expect_no_stack 'rb::Object#fail_deep.*rb::Shop'
}

test_freed_code_does_not_lend_its_name() {
    prepare
    for ruby in $(printf '%s\n' "$ruby" "$newest" | uniq); do
        record -- "$ruby" --disable-gems script.rb replaced 400
        expect_only_under 'Object#odd' 'Integer#times' 'block in Object#odd' 'Object#odd_leaf'
        expect_only_under 'Object#even' 'Integer#times' 'block in Object#even' 'Object#even_leaf'
        expect_no_stack 'odd.*even|even.*odd'
    done
}

test_deep_recursion() {
    prepare
    record -- "$ruby" --disable-gems script.rb deep 200
    expect_equal "$(grep 'rb::Shop' stacks | awk '{ print gsub(/rb::Object#descend:/, "") }' | sort -u)" 2000
}

test_attach_to_running_and_waiting_threads() { # timed
    prepare
    start "$newest" --disable-gems script.rb waiting 0 >output
    local pid=$!
    wait_until test -s output
    record_running "$pid" 300 --wall
    expect_only_under '<main>' 'Kernel#loop' 'block in <main>' 'Shop::Sorting\.order'
    expect_only_under 'block in <main>' 'Object#nap' 'Kernel#sleep'
}

# From 3.3 the VM and the interpreter's entry are not exported, and must be searched for.
test_stripped_library() {
    prepare
    need_program strip
    local library
    library=$(ldd "$newest" | awk '/libruby/ { print $3 }')
    [[ $library ]] || skip "$newest has no shared library"
    strip -o "${library##*/}" "$library"
    record -- env LD_PRELOAD="$PWD/${library##*/}" "$newest" --disable-gems script.rb names 150
    expect_text stacks '\[libruby[^;]*\];rb::<main>'
    expect_names
}

test_unknown_version_gets_a_note() {
    cat >future.c <<'END'
const int ruby_api_version[] = {9, 8, 0};
void ruby_run_node(void) { for (volatile int i = 0; i < 100000000; i++) {} }
int main(void) { ruby_run_node(); }
END
    gcc -rdynamic future.c -o future
    record -- ./future
    expect_text log 'Ruby 9\.8 cannot be read, so only its native frames are shown'
    expect_text stacks ';main;ruby_run_node'
}
