flamewalk-export(1)

# NAME

flamewalk-export - write a profile for pprof, speedscope and other tools

# SYNOPSIS

*flamewalk export* [_OPTION_...] [_FILE_...] *-o* _OUTPUT_...

# DESCRIPTION

Reads the same files as *flamewalk-report*(1), merges them, and writes them in
other formats. An output appears only when it is complete, and never destroys an
input.

# FORMATS

*pprof* (*.pb.gz*)
	With lines, inlined calls, binaries, build IDs, and labels for the host, the
	process, the thread and those of *record --label*.

*speedscope* (*.speedscope.json*), *firefox* (*.firefox.json*)
	Each thread over time, for speedscope or the Firefox Profiler.

*folded* (*.folded*), *folded-zstd* (*.folded.zst*)
	A line for each stack, as flamegraph.pl reads it.

*recording* (*.zst*)
	A whole recording, also from one that was cut. An earlier file of that name
	becomes _NAME_*.old*.

*html* (*.html*), *svg* (*.svg*)
	The flame graphs of *flamewalk-flame*(1).

# OPTIONS

*-o*, *--output* _OUTPUT_
	Write this file, in the format that its ending names. May be repeated. *-* is
	standard output, by default as folded text.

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

Merge the recordings of several hosts for pprof:

	flamewalk export web1.zst web2.zst -o web.pb.gz

Make a recording whole after its recorder was killed:

	flamewalk export cut.zst -o whole.zst

# SEE ALSO

*flamewalk-record*(1), *flamewalk-report*(1), *flamewalk-flame*(1)
