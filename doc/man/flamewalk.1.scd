flamewalk(1)

# NAME

flamewalk - a sampling profiler that walks through JIT code

# SYNOPSIS

*flamewalk* _COMMAND_ [_OPTION_...]++
*flamewalk* *--help* | *--version*

# DESCRIPTION

flamewalk samples a program with *perf_event_open*(2), walks each stack while it
records, names native and generated code, and writes a compressed recording and a
flame graph. It needs neither root nor frame pointers.

# COMMANDS

*flamewalk-record*(1)
	Profile a command, running processes, a cgroup or the machine.

*flamewalk-top*(1)
	Show the hottest functions, live.

*flamewalk-report*(1)
	Show the hottest functions, their callers, or the call tree.

*flamewalk-flame*(1)
	Draw a flame graph.

*flamewalk-export*(1)
	Write a profile for pprof, speedscope and other tools.

*flamewalk-annotate*(1)
	Show the samples on each instruction of a function.

*flamewalk-diff*(1)
	Show what changed between two profiles.

*flamewalk-compare*(1)
	Find out what frame pointers and DWARF each cost and get right.

*flamewalk-doctor*(1)
	Test what this user can sample here.

# EXIT STATUS

0 for success, 1 for a failure and 2 for a wrong command line. *record* gives the
status of the command that it ran.

# EXAMPLES

```
flamewalk record -- ./program
flamewalk report
zstdcat flamewalk.zst | flamegraph.pl >flame.svg
```
