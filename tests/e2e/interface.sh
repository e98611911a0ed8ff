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

# Prints the options that the lines of standard input define, as --long or as -l,--long.
defined_options() {
    grep -E '^( {2,6}|\*)-' | sed 's/^\( *[^ ]* [^ ]*\)  .*/\1/; s/\*//g; s/\(-.\), --/\1,--/g' |
        grep -oE -- '(-[a-zA-Z],)?--[a-z][a-z-]+' | grep -vxE -- '--help|--usage' | sort -u || true
}

test_man_pages_agree_with_help() {
    local pages=$TESTS/../doc/man command purpose
    expect_equal "$(sed -n 's/^\*flamewalk-\([a-z]*\)\*(1)$/\1/p' "$pages/flamewalk.1.scd")" "$(commands)"
    flamewalk --help | grep '^  [a-z]' | while read -r command purpose; do
        expect_text "$pages/flamewalk.1.scd" "^	${purpose^}\.$"
        expect_text "$pages/flamewalk-$command.1.scd" "^flamewalk-$command - $purpose$"
        flamewalk "$command" --help >help
        expect_text help '^Examples:'
        defined_options <help >in_help
        [[ $command == doctor ]] || expect_text in_help '^-.,--'
        sed -n '/^# OPTIONS/,/^# [^O]/p' "$pages/flamewalk-$command.1.scd" >own
        expect_equal "$command lacks $(defined_options <own | comm -23 - in_help)" "$command lacks "

        # A page may leave the options that commands share to the page of one of them.
        case $command in
        top) cat "$pages/flamewalk-record.1.scd" >>own ;;&
        top | flame | export | annotate | diff) sed -n '/^## /,$p' "$pages/flamewalk-report.1.scd" >>own ;;
        esac
        expect_equal "undocumented: $(defined_options <own | comm -13 - in_help)" 'undocumented: '
    done
}

# complete_in_SHELL: for each command line on standard input, prints a line of what the shell offers.
complete_in_bash() (
    # As in an interactive shell.
    set +e +o pipefail
    trap - ERR
    # shellcheck source=tools/completion/flamewalk.bash
    . "$TESTS/../tools/completion/flamewalk.bash"
    while IFS= read -r line; do
        read -ra COMP_WORDS <<<"${line//=/ = }"
        [[ $line != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
        _flamewalk flamewalk </dev/null
        echo "${COMPREPLY[*]}"
    done
)

# zsh completes only on a terminal, so the functions that would take the offers print them.
complete_in_zsh() {
    # shellcheck disable=SC2016 # zsh expands these
    zsh -fc 'compadd() { [[ $1 != -- ]] || shift; offers=(${(M)@:#$PREFIX*}) }
        compset() { [[ $PREFIX == --*=* ]] && IPREFIX=${PREFIX%%=*}= PREFIX=${PREFIX#*=} }
        _describe() { compadd ${${(P)2}%%:*} }
        _normal _files() {}
        while IFS= read -r line; do
            words=("${(@s: :)line}") offers=()
            CURRENT=$#words PREFIX=$words[-1]
            . $0 </dev/null
            print -r -- $offers
        done' "$TESTS/../tools/completion/_flamewalk"
}

complete_in_fish() {
    # shellcheck disable=SC2016 # fish expands these
    fish --no-config -c 'source $argv[1]
        while read -l line
            echo (complete -C $line </dev/null | string replace -r "\t.*" "" | string replace -r ".*=" "")
        end' "$TESTS/../tools/completion/flamewalk.fish"
}

# offers LINE WORD...: a case for check_completion.
offers() {
    echo "flamewalk $1" >>lines
    echo "${*:2}" >>expected
}

# Prints each line of `lines` with the words of that line of FILE, in order.
sorted_offers() {
    paste -d '\n' lines "$1" | awk 'NR % 2 { line = $0; next }
        { print line; for (i = 1; i <= NF; i++) print line ": " $i }' | sort -u
}

# check_completion SHELL
check_completion() {
    local command
    need_program "$1"
    offers '' "$(commands | xargs)"
    offers re record report
    for command in $(commands); do
        offers "$command --" --help --usage \
            "$(flamewalk "$command" --help | defined_options | sed 's/.*,//' | xargs)"
    done
    offers 'record --unwind ' auto dwarf fp
    offers 'record --unwind=fp' fp
    offers 'record -e page' page-faults
    offers 'flame -e page' page-faults
    offers 'flame --format sv' svg
    offers 'diff --format ' html svg
    offers 'diff --measure ' time rate share
    offers 'report --by ' function line object thread process
    offers 'report --runtime ' show hide
    offers 'report --sort ' self total
    offers 'report --split ' thread process
    offers 'report --state ' running waiting
    offers 'annotate --by ' line instruction
    offers 'record -- ./program --unw'
    "complete_in_$1" <lines >offered
    diff <(sorted_offers expected) <(sorted_offers offered)
}

test_bash_completion() {
    check_completion bash
}

test_zsh_completion() {
    check_completion zsh
}

test_fish_completion() {
    check_completion fish
}

test_man_pages_name_every_event_and_format() {
    local word words
    words=$(complete_in_bash <<<'flamewalk record -e ')
    for word in ${words:?}; do
        expect_text "$TESTS/../doc/man/flamewalk-record.1.scd" "[ 	]${word}[ ,.]"
    done
    words=$(complete_in_bash <<<'flamewalk export --format ')
    for word in ${words:?}; do
        expect_text "$TESTS/../doc/man/flamewalk-export.1.scd" "\*$word\* \("
    done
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
