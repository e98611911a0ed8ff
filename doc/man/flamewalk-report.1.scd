flamewalk-report(1)

# NAME

flamewalk-report - show the hottest functions, their callers, or the call tree

# SYNOPSIS

*flamewalk report* [_OPTION_...] [_FILE_...]

# DESCRIPTION

Lists a profile's hottest functions, after a header that says how far it can be
trusted: incomplete stacks with their reasons, unnamed frames and lost samples.

_Self_ counts the samples in a function's own code. _Total_ counts those with
the function anywhere in the stack, and a recursive one once. _Waiting_ is the
part of the total that was spent off the processor. A last table splits each JIT
function's self time between its tiers.

_FILE_ is a recording, folded text or *perf script* text; text may be compressed
with zstd, and any of them with gzip. *-* is standard input, and the default is *flamewalk.zst*. Several
files are merged, unless they count different events. A wall-clock profile merges
with one of CPU time only under *--state running*.

# OPTIONS

*--by* *function*|*line*|*object*|*thread*|*process*
	What a row stands for.

*--sort* *self*|*total*
	Show only the table in this order.

*-n*, *--limit* _ROWS_
	Rows in a table: 15 by default, and 0 for all.

*--callers* _FUNCTION_, *--callees* _FUNCTION_
	The tree of the function's callers, or a table of what it calls. For a
	recursive function, they are those of its outermost call. _FUNCTION_ is a
	name, or a part of just one.

*-t*, *--tree*
	The call tree. It indents only where it branches.

*--min-share* _PERCENT_
	The smallest call that a tree shows: 1 by default. With *--callers*, it is a
	share of the function's total.

## Choosing samples

These are shared by all reading commands. A sample must pass each kind of
filter. Those that take names, except *-e*, may be repeated; any one of the
names will do.

*-e*, *--event* _NAME_
	Keep this event. *perf script* text that holds several needs it.

*--focus* _REGEX_, *--ignore* _REGEX_
	Keep only, or leave out, the stacks in which a function or a marker matches
	an extended regular expression. A pattern wholly in square brackets, such as
	*[jit]*, is a name.

*--from* _TIME_, *--to* _TIME_
	Keep this span of each input, counted from its start: *200ms*, *1.5s*, *2m*.

*--thread* _TID_|_NAME_, *--process* _PID_|_NAME_
	Keep this thread or process. A name may have the shell's wildcards.

*--state* *running*|*waiting*
	Keep the time on the processor, or off it.

## Shaping stacks

These are shared too.

*--split* *thread*|*process*
	Keep each one apart. Otherwise processes of one name are merged.

*--runtime* *show*|*hide*
	*hide* charges a language runtime's own frames to the script function that
	they ran for. Libraries that the script called stay, and so do stacks with
	no script function. It is the default in *report*, *top*, *diff*, the page
	and the SVG. Other formats keep every frame by default.

*--merge-tiers*
	One name for all tiers of a JIT function, and for its inlined calls.

*--whole-names*
	Show parameters and template arguments.

*--no-inlined*
	Charge inlined calls to the function that holds them.

*--no-kernel*
	Charge kernel time to the user code that it ran under.

# ENVIRONMENT

*NO_COLOR*
	If it is set and not empty, there is no colour. In a pipe there is none
	either, and names are never shortened.

# EXIT STATUS

0 on success, also for a recording that was cut. 1 if an input cannot be read,
or if _FUNCTION_ fits no function or several. 2 for a mistake in the arguments.

# EXAMPLES

Find the lines that allocate in the worker threads:

	flamewalk report --callers malloc --by line --thread 'worker\*'

Read perf's samples:

	perf script -F +pid | flamewalk report --tree -

# SEE ALSO

*flamewalk-record*(1), *flamewalk-flame*(1), *flamewalk-export*(1),
*flamewalk-annotate*(1), *flamewalk-diff*(1)
