# shellcheck shell=bash
# Completion for bash. Commands and options are taken from --help, and values from the refusal of a
# wrong one, so they are never out of date.

_flamewalk() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            # The rest is the command to profile. Its arguments get file names, by default.
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return
        fi
    done

    # Bash splits --option=value into three words.
    [[ $word != = ]] || word=
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}

    if ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif [[ $before =~ ^(-e|--(event|unwind|format|by|sort|split|state|runtime|measure))$ ]]; then
        # A reading command refuses no event's name, and would run.
        local command=${COMP_WORDS[1]}
        [[ $before != -e && $before != --event ]] || command=record
        choices=$("$1" "$command" "$before" '?' 2>&1 </dev/null |
            sed -n 's/.*use one of://p; s/,\| or / /g; s/.* takes \(.*\) not .*/\1/p')
    elif [[ $before == -p || $before == --pid ]]; then
        choices=$(cd /proc && echo [0-9]*)
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --usage 2>/dev/null | grep -oE -- '--[a-z][a-z-]+')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _flamewalk flamewalk
