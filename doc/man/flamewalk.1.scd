flamewalk(1)

# NAME

flamewalk - a sampling profiler for native code, JITs and interpreters

# SYNOPSIS

*flamewalk* _COMMAND_ [_OPTION_...]++
*flamewalk* *--help* | *--version*

# DESCRIPTION

flamewalk samples a program with *perf_event_open*(2), walks each stack while it
records, names native and generated code, and writes a compressed recording and a
flame graph. It reads the functions of Java, Node, Python, Ruby, PHP and LuaJIT from
outside the process. It needs neither root nor frame pointers.

# COMMANDS

*flamewalk-record*(1)
	Profile a command or running processes.

*flamewalk-top*(1)
	Show the hottest functions, live.

*flamewalk-report*(1)
	Show the hottest functions, their callers, or the call tree.

*flamewalk-flame*(1)
	Draw a flame graph.

*flamewalk-export*(1)
	Write a profile for pprof, speedscope and other tools.

*flamewalk-annotate*(1)
	Show the samples on each line or instruction of a function.

*flamewalk-diff*(1)
	Show what changed between two profiles.

*flamewalk-compare*(1)
	Frame pointers against DWARF: cost and correctness.

*flamewalk-doctor*(1)
	What this user can sample here, and how to get more.

# EXIT STATUS

0 for success, 1 for a failure and 2 for a wrong command line. *record* and *top* give
the status of the command that they ran, and *diff --fail-above* may give 3.

# EXAMPLES

```
flamewalk record -- ./program
flamewalk report
zstdcat flamewalk.zst | flamegraph.pl >flame.svg
```

# SEE ALSO

The manual is installed in _share/doc/flamewalk_ under the program's prefix. Start
with _README_ and _tutorial.md_.
