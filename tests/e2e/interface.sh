# shellcheck shell=bash
# Help, man pages, completion, and a recording that every release must open.

commands() {
    flamewalk --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
}

test_version_and_usage() {
    expect_text <(flamewalk --version) '^flamewalk [0-9]+\.[0-9]+\.[0-9]+$'
    expect_status 2 flamewalk
    expect_status 2 flamewalk ./program
    expect_text log 'flamewalk record -- ./program'
    expect_text <(flamewalk report -h) '^Examples:'
}

test_every_option_is_in_its_man_page() {
    expect_equal "$(commands | wc -l)" 9
    for command in $(commands); do
        expect_text <(flamewalk "$command" --help) '^Examples:'
        expect_text "$TESTS/../doc/man/flamewalk.1.scd" "flamewalk-$command"
        # A page may leave the options that commands share to the page of one of them.
        cat "$TESTS/../doc/man/flamewalk-"{"$command",report}.1.scd >page
        [[ $command != top ]] || cat "$TESTS/../doc/man/flamewalk-record.1.scd" >>page
        for option in $(flamewalk "$command" --usage | grep -oE -- '--[a-z][a-z-]+'); do
            [[ $option =~ --help|--usage ]] || expect_text page "$option"
        done
    done
}

# completions WORD...: what bash offers for the last word.
completions() {
    local COMP_WORDS=(flamewalk "$@") COMP_CWORD=$# COMPREPLY=()
    # As in an interactive shell.
    set +e +o pipefail
    trap - ERR
    # shellcheck source=tools/completion/flamewalk.bash
    . "$TESTS/../tools/completion/flamewalk.bash"
    _flamewalk flamewalk
    echo "${COMPREPLY[*]}"
}

test_bash_completion() {
    expect_equal "$(completions re)" 'record report'
    expect_equal "$(completions record --unw)" --unwind
    expect_equal "$(completions record --unwind d)" dwarf
    expect_equal "$(completions record -e page)" page-faults
    expect_equal "$(completions flame -e page)" page-faults
    expect_equal "$(completions flame --format sv)" svg
    expect_equal "$(completions diff --format '')" 'html svg'
    expect_equal "$(completions report --by '')" 'function line object thread process'
    expect_equal "$(completions annotate --by '')" 'line instruction'
    expect_equal "$(completions report --runtime '')" 'show hide'
    expect_equal "$(completions diff --measure '')" 'time rate share'
    expect_equal "$(completions record --unwind = f)" fp
    expect_equal "$(completions annotate --sp)" ''
    expect_equal "$(completions record -- ./program --unw)" ''
}

test_example_has_whole_stacks() {
    need_feature ZYDIS
    gcc -O2 "$TESTS/../doc/example.c" -o example
    record -- ./example
    expect_share '^example;_start;.*;main;run_query;scan_table_\[j\]$' 10 80
    expect_share '^example;_start;.*;main;run_query;for_each_row_\[j\];sort_numbers' 10 80
    expect_share '\[truncated\]' 0 2
    # Its code is kept although its samples fall in what it calls.
    expect_text <(flamewalk annotate for_each_row out.zst) '[0-9]+ +[0-9a-f]+ [> ] (call|blr)'
}

# The file must never be made again: it stands for the recordings that users have kept.
test_version_1_recording() {
    local file=$TESTS/recordings/version-1.zst
    flamewalk export "$file" -o - | cmp - <(zstd -dcq "$file")
    flamewalk report "$file" >printed
    expect_text printed 'scan_table'
    expect_text printed 'service=example'
    expect_no_text printed 'cut off|damaged'
    need_feature ZYDIS
    expect_text <(flamewalk annotate scan_table "$file") 'imul'
}
