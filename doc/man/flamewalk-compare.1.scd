flamewalk-compare(1)

# NAME

flamewalk-compare - frame pointers against DWARF: cost and correctness

# SYNOPSIS

*flamewalk compare* [_OPTION_...] [*--*] _COMMAND_...

# DESCRIPTION

Runs _COMMAND_ unprofiled and under *--unwind fp*, *dwarf* and *auto*, in turn, and
prints what each mode costs and how many of its stacks are complete. One more run
takes both kinds of stack in the same samples, to show how often the frame-pointer
chain is right and which functions break it. A recommendation follows.

The command runs with no input and in flamewalk's own environment. Its output is
discarded. If it fails, the comparison stops, and its status and last messages are
shown.

# OPTIONS

*-n*, *--runs* _N_
	Run it this many times in each way. The default is 5.

*--baseline* '_COMMAND_'
	The same work, built without frame pointers. Adds what keeping them costs. It is
	split into words as a shell would, but no shell runs it.

*--json*
	Print JSON instead of tables.

*-q*, *--quiet*
	Show no progress.

*-F*, *--frequency* _HZ_; *--stack-size* _BYTES_; *--debug-dir* _DIR_; *--debuginfod*
	As for *flamewalk-record*(1).

# EXIT STATUS

0 on success. 1 if the command fails or cannot be sampled. 2 for a mistake in the
arguments.

# EXAMPLES

```
flamewalk compare -- ./server --self-test
flamewalk compare -n 20 --baseline './omit/app data' -- ./keep/app data
```

# SEE ALSO

*flamewalk*(1), *flamewalk-record*(1)
