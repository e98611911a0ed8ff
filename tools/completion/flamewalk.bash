# shellcheck shell=bash
# Completion for bash. Commands and options are taken from --help, so they are never out of date.

_flamewalk() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            # The rest is the command to profile. Its arguments get file names, by default.
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return
        fi
    done

    if ((COMP_CWORD == 1)); then
        choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif [[ $before == --unwind ]]; then
        choices='auto dwarf fp'
    elif [[ $before == --format ]]; then
        choices=$("$1" export --format '?' -o - 2>&1 | sed -n 's/.*use one of://p')
    elif [[ $before == -e || $before == --event ]]; then
        choices=$("$1" record -e '?' 2>&1 | sed -n 's/.*use one of://p')
    elif [[ $before == -p || $before == --pid ]]; then
        choices=$(cd /proc && echo [0-9]*)
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --usage 2>/dev/null | grep -oE -- '--[a-z][a-z-]+')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o default -F _flamewalk flamewalk
