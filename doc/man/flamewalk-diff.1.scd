flamewalk-diff(1)

# NAME

flamewalk-diff - show what changed between two profiles

# SYNOPSIS

*flamewalk diff* [_OPTION_...] _BEFORE_ _AFTER_

*flamewalk diff* [_OPTION_...] _DIFFERENTIAL_

# DESCRIPTION

Ranks functions by how they changed, and with *-o* draws
a differential flame graph. Each input is a recording, folded text or *perf
script* text; *-* is standard input. _DIFFERENTIAL_ is folded text in which each
line ends in two counts, before and after.

It compares time if both runs are commands that ran to their end, time per second
if both have a clock, and otherwise shares of each run's total. It says which. A
change of less than three standard errors may be sampling noise: it is marked
with *~* and ranked after the rest. A long wait counts as one observation.

Functions are matched by name. A JIT function's tiers count as one function, and
so does a script function that moved within its file or with its checkout.

In the graph a frame is as wide as the mean of its two figures, so code that
vanished can still be seen. Red grew, blue shrank, and grey is within noise.

# OPTIONS

*--measure* *time*|*rate*|*share*
	Compare this, whatever the inputs are. For folded text, *time* compares the
	counts.

*--json*
	Print JSON in place of the table: *measure*, *unit*, *before*, *after*,
	*beyond_noise* and *functions*. Each function has *name*, *self_before*,
	*self_after*, *total_before*, *total_after* and *beyond_noise*, which is
	about the figure that *--sort* names.

*--fail-above* _PERCENT_
	Exit with 3 if the whole run grew by more than this, and the growth is
	beyond noise. It needs *time* or *rate*. Waiting counts only if both runs
	were recorded with *--wall*.

*-o*, *--output* _FILE_
	Also draw the changes, as a page (*.html*) or a picture (*.svg*). May be
	repeated. With *-* and *--format*, the drawing takes the table's place on
	standard output.

*--format* *html*|*svg*
	Draw this format, whatever the file's ending.

*--title* _TEXT_
	A title in place of the inputs' names.

*--sort* *self*|*total*
	Rank by the change in a function's own time, which is the default, or in
	its time with all that it calls.

*-n*, *--limit* _ROWS_
	Rows in the table: 20 by default, and 0 for all.

*-q*, *--quiet*
	Print neither the table nor the names of the files written.

The options of *flamewalk-report*(1) that choose samples and shape stacks, such
as *--focus*, *--from* and *--no-inlined*, apply to both inputs.

# ENVIRONMENT

*NO_COLOR*
	If it is set and not empty, the table has no colour.

# EXIT STATUS

0 on success, and 3 if the run grew by more than *--fail-above* allows. 2 for a
mistake in the arguments. 1 in these cases:

- An input cannot be read, has no samples, or lacks what the measure needs.
- The two count different events.
- One is a wall-clock profile and the other has CPU time only; give
  *--state running*.
- With *--fail-above*, the two commands ended with different statuses.
- An output cannot be written.

# EXAMPLES

Compare the last two runs:

	flamewalk diff flamewalk.zst.old flamewalk.zst

Fail a CI job if CPU time grew by over 10%:

	flamewalk diff --fail-above 10 main.zst branch.zst

Explore the changes in a browser:

	flamewalk diff before.zst after.zst -o changes.html

# SEE ALSO

*flamewalk-record*(1), *flamewalk-report*(1), *flamewalk-flame*(1)
