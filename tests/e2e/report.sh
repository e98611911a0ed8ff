# shellcheck shell=bash
# flamewalk report, and the inputs and filters that all reading commands share.

example=$TESTS/workloads/two_threads.perf.txt

# Leaves the report in the file shown, with single spaces.
report() {
    flamewalk report "$@" | tr -s ' ' >shown
}

test_tables() {
    report "$example"
    expect_text shown '^5 samples in 2.00 s: 5.00 ms of CPU time$'
    expect_text shown '^ 40.0% 2 60.0% 3 parse server$'
    expect_text shown '^ 0.0% 0 60.0% 3 main server$'
    expect_text shown '^ 20.0% 1 20.0% 1 next_token \(inlined\) server$'
    expect_no_text shown 'complete'
    report "$example" --by line
    expect_text shown '^ 40.0% 2 40.0% 2 parse.c:12 parse$'
    report "$example" --by object
    expect_text shown '^ 60.0% 3 100.0% 5 server /srv/server$'
    report "$example" --by thread
    expect_text shown '^ 40.0% 2 worker 1 \(101\) server \(100\)$'
    report "$example" --callers write --callees work
    expect_text shown '^ 20.0% work$'
    expect_text shown '^ 20.0% 1 20.0% 1 filter \[jit\]$'
    report "$example" --split thread --sort self
    expect_equal "$(grep -Eo '^==.*|parse|filter' shown | xargs)" \
        "== 60.0% in thread server (100) parse == 40.0% in thread worker 1 (101) filter"
}

test_filters_agree_between_commands() {
    local samples options
    while read -r samples options; do
        read -ra options <<<"$options"
        report "$example" "${options[@]}"
        expect_text shown "^$samples sample"
        flamewalk export "$example" "${options[@]}" -o - >stacks
        expect_equal "$(count)" "$samples"
        flamewalk flame "$example" "${options[@]}" -o - | cmp - stacks
    done <<END
3 --focus ^pars
2 --focus parse --ignore token
1 --from 500ms --to 1.5
2 --thread 101
2 --thread work*
5 --process 100 --process other
END
    flamewalk export "$example" --split thread --no-kernel --no-inlined -o - >stacks
    expect_equal "$(count '^server;server \(100\);main;parse$')" 2
    expect_equal "$(count '^server;worker 1 \(101\);work;write$')" 1
    expect_status 0 flamewalk report "$example" --thread nobody
    expect_text log 'no sample passes'
}

# Writes script.zst: see example_script in unit/example_profiles.c.
write_script_recording() {
    "$BUILD/objects/tests/page/example" script script.zst
}

test_hides_a_runtime_except_in_exports() {
    write_script_recording
    report script.zst
    expect_text shown '^ 80.0% 800 80.0% 800 App.hot HotSpot$'
    expect_text shown '^ 10.0% 100 10.0% 100 deflate example$'
    expect_text shown '^ 10.0% 100 10.0% 100 collect example$'
    expect_text shown 'runtime show lists them'
    expect_no_text shown allocate
    report script.zst --runtime show
    expect_text shown '^ 15.0% 150 15.0% 150 allocate example$'
    report script.zst --focus allocate
    expect_text shown '^ 100.0% 150 100.0% 150 App.hot'
    expect_status 1 flamewalk report script.zst --callers allocate
    expect_text log 'give --runtime show'

    flamewalk flame -q script.zst -o out.svg -o stacks.folded
    expect_no_text out.svg allocate
    expect_text stacks.folded ';start;App.main_\[j\];call;App.hot_\[j\];allocate 150$'
    flamewalk flame -q script.zst --runtime show -o out.svg
    expect_text out.svg allocate
    flamewalk export script.zst --runtime hide -o - >stacks
    expect_equal "$(count '^service;App.main_\[j\];App.hot_\[j\]$')" 700
}

test_splits_and_merges_tiers() {
    write_script_recording
    report script.zst
    expect_text shown '^ 80.0% App.hot C1 43.8%, C2 25.0%, interpreted 18.8%, inlined 12.5%$'
    flamewalk export script.zst --runtime hide --merge-tiers -o - >stacks
    expect_equal "$(count ';App.hot_\[j\]$')" 800

    printf 'app;JS:%s a.js:1_[j] %s\n' '*f' 3 '~f' 1 >in
    report in
    expect_text shown '^ 100.0% JS:f a.js:1 TurboFan 75.0%, interpreted 25.0%$'
    report in --merge-tiers
    expect_text shown '^ 100.0% 4 100.0% 4 JS:f a.js:1 '
    expect_no_text shown TurboFan
    expect_equal "$(flamewalk export --merge-tiers in -o -)" 'app;JS:f a.js:1_[j] 4'
}

test_callers_are_a_tree() {
    printf 'main;%s\n' 'a;b;fib;fib 50' 'c;b;fib;add 20' 'fib;d;fib 10' 'other 20' >in
    flamewalk report in --callers fib | sed -n '/^Callers/,$p' >shown
    expect_equal "$(cat shown)" "Callers of fib
    Self   Total  Called by
   60.0%   80.0%  fib
   50.0%   70.0%  ├─ b
   50.0%   50.0%  │  ├─ a
   50.0%   50.0%  │  │  main
           20.0%  │  └─ c
           20.0%  │     main
   10.0%   10.0%  └─ main"
    report in --callers fib --min-share 30
    expect_no_text shown ' c$'
    write_script_recording
    report script.zst --callers App.hot --by line
    expect_text shown '^ 70.0% 70.0% .* App.main \(App.java:3\)'
}

test_usage() {
    local options
    for options in '--focus (' '--from soon' '--from 2 --to 1' '--by colour' '--tree --by line'; do
        read -ra options <<<"$options"
        expect_status 2 flamewalk report "$example" "${options[@]}"
    done
    expect_status 1 flamewalk report - --from 1s <<<'app;f 1'
    expect_text log 'no times'
}

test_wrong_files() {
    expect_status 1 flamewalk report
    expect_text log 'flamewalk.zst: No such file'
    expect_text log 'fix: .*flamewalk record'
    flamewalk flame "$example" -q
    flamewalk export "$example" -q -o out.pb.gz
    printf '\n\4\10\1\20\2; 1\n' | gzip >newline.pb.gz
    gzip <"$example" | head -c -20 >cut.gz
    : >empty
    local file cause
    while read -r file cause; do
        expect_status 1 flamewalk report "$file"
        expect_text log "$cause"
        expect_text log '^  fix: '
    done <<END
$(command -v flamewalk) it is a program
flamewalk.html it is a web page
out.pb.gz pprof profile
newline.pb.gz pprof profile
cut.gz cut short
. it is a directory
empty is empty
/dev/zero not a recording
END
}

test_decompression_limit() {
    local i
    head -c 64M /dev/zero | tr '\0' '\n' | zstd -q >part.zst
    for ((i = 0; i < 65; i++)); do cat part.zst; done >large.zst
    expect_status 1 flamewalk report large.zst
    expect_text log 'past the limit of 4.00 GiB'
}

test_recordings() {
    build checksum.c -g
    record -- ./checksum
    report out.zst
    expect_text shown '% of stacks complete'
    expect_text shown '^ [0-9.]+% [0-9]+ (9[0-9]|100)\.[0-9]% [0-9]+ checksum checksum$'

    local samples
    samples=$(count)
    zstd -dc out.zst >plain
    zstd -q plain -o compressed
    flamewalk export plain -o - | cmp - plain
    flamewalk export out.zst plain - -o - <compressed >stacks
    expect_equal "$(count)" $((3 * samples))

    flamewalk record -q -e page-faults -o faults.zst -- true
    report faults.zst
    expect_text shown ': [0-9,]+ page-faults$'
    expect_status 1 flamewalk report out.zst faults.zst
    expect_text log 'faults.zst counts page-faults'
}

test_reasons_for_incomplete_stacks() {
    build checksum.c
    record --unwind dwarf --stack-size 64 -- ./checksum
    report out.zst
    expect_text shown '^ [0-9]+ of the stacks \([0-9.]+%\) ran past the copied stack$'
}

test_shortens_perf_names_as_record_does() {
    local name='app::find<std::basic_string<char, std::char_traits<char>, std::allocator<char> > >'
    printf 'app 7 1.0: cycles:\n\t10 %s+0x4 (/app)\n\t20 a::b(int) (/tmp/perf-7.map)\n' "$name" >in
    expect_equal "$(flamewalk export in -o -)" 'app;a::b(int)_[j];app::find<std::basic_string<...>> 1'
    expect_equal "$(flamewalk export --whole-names in -o -)" "app;a::b(int)_[j];$name 1"
    printf 'app 7 1.0: cycles:\n\t10 free@@GLIBC_2.2.5 (/libc)\n\t20 free@plt (/app)\n' >in
    expect_equal "$(flamewalk export in -o -)" 'app;free@plt;free 1'
}

test_focuses_on_part_of_a_name_with_signs() {
    printf 'app;JS:*fib a.js:1_[j] 3\napp;other 1\n' >in
    expect_equal "$(flamewalk export --focus 'JS:*fib' in -o -)" 'app;JS:*fib a.js:1_[j] 3'
}

test_names_the_option_that_is_wrong() {
    local option
    for option in --sort --limit --from --state --split --min-share --runtime; do
        expect_status 2 flamewalk report "$option" wrong "$example"
        expect_text log "$option takes .*, not 'wrong'"
    done
    expect_status 2 flamewalk report --min-share 5 "$example"
    expect_text log 'goes with --tree'
}

test_real_perf() {
    need_program perf
    build checksum.c -fno-omit-frame-pointer
    perf record -q -N -g -e cpu-clock:u -o perf.data ./checksum || skip "perf cannot record here"
    perf script -F +pid | flamewalk export - -o - >stacks
    expect_share '^checksum;.*;checksum$' 80
    expect_equal "$(count)" "$(perf script -G -F ip | wc -l)"
    expect_status 1 flamewalk report perf.data
    expect_text log 'fix: perf script'
}

test_terminal() {
    need_program script
    printf 'app;%0200d 7\napp;b_[j] 3\n' 0 >long.folded
    local command='stty cols 50; flamewalk report long.folded; flamewalk report -t long.folded'
    NO_COLOR='' TERM=xterm script -qec "$command" /dev/null >colored
    expect_text colored $'\033\\[0;32m *b'
    NO_COLOR=1 TERM=xterm script -qec "$command" /dev/null | tr -d '\r' >plain
    expect_no_text plain $'\033'
    expect_equal "$(LC_ALL=C.UTF-8 wc -L <plain)" 50
    report long.folded
    expect_text shown ' 0{200}$'
    expect_no_text shown $'\033'
}

test_wall_clock_and_cpu_time_do_not_mix() {
    local command pair
    build checksum.c
    flamewalk record -q -d 100ms -o cpu.zst -- ./checksum
    flamewalk record -q --wall -o wall.zst -- sh -c './checksum; sleep 0.1'
    expect_text <(flamewalk report wall.zst) ' Hz \(wall-clock\): '
    expect_text <(flamewalk flame wall.zst --format html -o -) '"wall-clock"'
    zstd -dcq wall.zst >wall.folded
    zstd -dcq cpu.zst >plain.folded
    for command in report diff; do
        for pair in cpu.zst:wall.zst wall.zst:cpu.zst cpu.zst:wall.folded "wall.folded:$example"; do
            expect_status 1 flamewalk $command "${pair%%:*}" "${pair#*:}"
            expect_text log 'is a wall-clock profile, and .* has CPU time only'
            expect_text log 'fix: .*--state running'
            flamewalk $command --state running "${pair%%:*}" "${pair#*:}" >shown
            expect_no_text shown 'wall-clock|sleeping'
        done
        flamewalk $command plain.folded wall.zst >shown
        expect_text shown wall-clock
    done
    expect_status 1 flamewalk report - < <(cat cpu.zst wall.zst)
}

has_samples() {
    flamewalk export out.zst -o - >stacks 2>/dev/null && (($(count) > 0))
}

test_recording_in_progress() {
    build checksum.c
    start flamewalk record -q -o out.zst -- \
        sh -c 'echo $$ >pid; ./checksum; exec sleep 30'
    local recorder=$!
    wait_until has_samples
    at_exit "kill $(cat pid)"
    flamewalk export -q out.zst -o early.zst 2>shown
    flamewalk report out.zst >>shown 2>&1
    flamewalk report early.zst >exported 2>&1
    expect_text shown '^The run was still being recorded'
    expect_text exported '^The run was still being recorded'
    expect_no_text <(cat shown exported) 'cut off'

    # The command lives on, and must not keep the recording alive.
    kill -KILL $recorder
    wait $recorder || true
    report out.zst
    expect_text shown 'was cut off'
    expect_no_text shown 'still being'
}

test_gzipped_inputs() {
    local file
    seq -f 'app;main;function_%06.0f 7' 100000 >long.folded
    for file in "$example" long.folded "$TESTS/recordings/version-1.zst"; do
        flamewalk export "$file" -o - >expected
        gzip <"$file" >whole.gz
        flamewalk export whole.gz -o - | cmp - expected
        (head -c 101 "$file" | gzip && tail -c +102 "$file" | gzip) |
            flamewalk export - -o - | cmp - expected
    done
    gzip <long.folded | head -c -100 >cut.gz
    expect_status 1 flamewalk report cut.gz
    expect_text log 'cannot decompress cut.gz: it is cut short'
}

test_event_option() {
    printf 'app 7 1.0: %s:\n\t10 %s (/app)\n' '5 cycles' spin '3 faults' touch >in
    expect_equal "$(flamewalk export -e faults in -o -)" 'app;touch 3'
    expect_text <(flamewalk diff --event cycles in in) '^After .* 5 cycles'
    expect_status 1 flamewalk report in
    expect_text log 'several events: cycles, faults$'
    flamewalk report -e cpu-clock "$TESTS/recordings/version-1.zst" >shown
    expect_status 1 flamewalk report -e cycles "$TESTS/recordings/version-1.zst"
    expect_text log 'no samples of cycles, only of cpu-clock'
}

test_demangles_names_in_text() {
    need_feature LIBIBERTY
    echo 'app;_Run;_ZN4shop4Cart3addEi 1' >in
    expect_equal "$(flamewalk export in -o -)" 'app;_Run;shop::Cart::add 1'
    flamewalk export --whole-names in -o - | cmp - in
}
