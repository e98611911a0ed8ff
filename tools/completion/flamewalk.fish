# Completion for fish. Commands and options are taken from --help, and values from the refusal of a
# wrong one, so they are never out of date.

function __flamewalk_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -l before $words[-1]
    set -l prefix ''

    if set -l separator (contains -i -- -- $words)
        # The rest is the command to profile.
        set -e words[1..$separator]
        complete -C (string join ' ' -- (string escape -- $words) "$word")
        return
    end
    if set -l parts (string match -r -- '^(--[a-z-]+)=' $word)
        set prefix $parts[1]
        set before $parts[2]
    end

    if not set -q words[2]
        $program --help | string replace -rf '^  ([a-z]+) +' '$1\t'
    else if string match -qr -- '^(-e|--(event|unwind|format|by|sort|split|state|runtime|measure))$' $before
        # A reading command refuses no event's name, and would run.
        contains -- $before -e --event; and set words[2] record
        $program $words[2] $before '?' 2>&1 </dev/null |
            sed -n 's/.*use one of://p; s/,\| or / /g; s/.* takes \(.*\) not .*/\1/p' |
            string split -n ' ' | string replace -r '^' -- $prefix
    else if contains -- $before -p --pid
        __fish_complete_pids | string replace -r '^' -- $prefix
    else if test -z $prefix; and string match -q -- '-*' $word
        # So wide that each option's text takes one line.
        ARGP_HELP_FMT=rmargin=200,opt-doc-col=40 $program $words[2] --help 2>/dev/null |
            string replace -rf '^  (?:-., |    )(--[a-z-]+)\S* +' '$1\t'
    else
        __fish_complete_path (string replace -r '^--[a-z-]+=' '' -- "$word") |
            string replace -r '^' -- $prefix
    end
end

complete -c flamewalk -f -a '(__flamewalk_complete)'
