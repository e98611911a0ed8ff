flamewalk-top(1)

# NAME

flamewalk-top - show the hottest functions, live

# SYNOPSIS

*flamewalk top* [_OPTION_...] [*--*] _COMMAND_...++
*flamewalk top* [_OPTION_...] *-p* _PID_[,_PID_] | *--cgroup* _PATH_ | *-a*

# DESCRIPTION

On a terminal it shows the functions of the last three intervals. A command's
output is kept meanwhile and printed at the end, and its input is empty. In a
pipe it prints a table for each interval.

It takes the targets and sampling options of *flamewalk-record*(1), and the
options of *flamewalk-report*(1) that shape stacks, except *--split*.

# OPTIONS

*--every* _DURATION_
	Update this often; 1s by default.

*-n*, *--limit* _ROWS_
	Rows in each table in a pipe: 15 by default, and 0 for all.

*-o*, *--output* _FILE_
	Where the key *w* saves; *flamewalk.zst* by default. The formats of
	*flamewalk-export*(1) work too.

# KEYS

*Up*, *Down*, *k*, *j*, *Page Up*, *Page Down*
	Choose a function.

*c*, *Left*
	Open its callers.

*Enter*, *Right*
	Open its callees.

*Esc*, *Backspace*
	Drop the filter, or go back.

*s*
	Sort by self or by total.

*/*
	Show only functions whose name or object has this text, in any case.

*r*
	Show or hide a runtime's own frames.

*p*, *Space*
	Pause the screen. Sampling goes on.

*w*
	Save what has been seen. The last 64 MiB are kept in *$TMPDIR* for that.

*q*, *Ctrl-C*
	Quit. A command gets SIGINT.

# EXIT STATUS

As for *flamewalk-record*(1).

# SEE ALSO

*flamewalk*(1)
