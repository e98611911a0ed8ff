flamewalk-flame(1)

# NAME

flamewalk-flame - draw a flame graph

# SYNOPSIS

*flamewalk flame* [_OPTION_...] [_FILE_...] [*-o* _OUTPUT_]...

# DESCRIPTION

Draws a page to explore (*.html*), which is one file and needs no network, or a
picture (*.svg*). It reads the same files as *flamewalk-report*(1), and merges
them.

# OPTIONS

*-o*, *--output* _OUTPUT_
	Write this file, in the format that its ending names: *flamewalk.html* by
	default. May be repeated. The formats of *flamewalk-export*(1) work too.

*--format* _NAME_
	Write this format, whatever the ending.

*--title* _TEXT_
	A title in place of the profiled command.

*--with-source*
	Put the text of each sampled line, and of three on each side, in the page.
	Without this, a page holds no code.

*--source-dir* _DIR_
	With *--with-source*, look for source files under this directory, as
	*flamewalk-annotate*(1) does. May be repeated.

*-q*, *--quiet*
	Do not list the files written.

The options of *flamewalk-report*(1) that choose samples and shape stacks, such
as *--focus*, *--from*, *--runtime* and *--merge-tiers*, apply here too.

# EXIT STATUS

0 on success. 1 if an input cannot be read, or if an output cannot be written or
would destroy an input. 2 for a mistake in the arguments.

# EXAMPLES

A picture of one part of a program, thread by thread:

	flamewalk flame --focus parse --split thread -o parse.svg

A page from another profiler's folded text:

	flamewalk flame stacks.folded -o stacks.html

# SEE ALSO

*flamewalk-record*(1), *flamewalk-report*(1), *flamewalk-diff*(1)
