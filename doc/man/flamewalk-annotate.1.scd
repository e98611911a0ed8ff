flamewalk-annotate(1)

# NAME

flamewalk-annotate - show the samples on each line or instruction of a function

# SYNOPSIS

*flamewalk annotate* [_OPTION_...] _FUNCTION_ [_FILE_...]

# DESCRIPTION

Prints a script function's source with the samples on each line, or disassembles
any other function. _FUNCTION_ is a name, or a part of just one. _FILE_ is a
recording, by default *flamewalk.zst*.

By line, _Self_ counts the samples on the line itself, and _Total_ adds those in
what it called. All tiers of a script function count together.

By instruction, generated code comes from the recording, so its process may be gone. Code that
has only a memfd's name, or is called *[jit]*, is decoded from the sampled
addresses. Native code comes from its binary, which must have the recorded build
ID.

_Self_ counts the samples on an instruction. They land on the one that was about
to run, so the slow one is usually just above. _Calls_ counts the samples in what
it called, or in the kernel. *>* marks the target of a jump.

# OPTIONS

*--by* *line*|*instruction*
	The default is *line* for a script function, and otherwise *instruction*.

*-a*, *--all*
	Show every copy of the function, not only the four hottest. Show every
	instruction, or every line between the first and last sampled ones, not only
	those near samples.

*--source-dir* _DIR_
	Look for source files under this directory, before the current one. A path's
	leading directories are dropped one by one until it is found. May be repeated.

*--binary* _FILE_
	Read native code from this copy of the program or library.

*--raw* _FILE_
	Also write the bytes of the hottest copy, and print the *objdump*(1) command
	that reads them. This works in a build without a disassembler too.

The options of *flamewalk-report*(1) that choose samples and shape stacks, such
as *--focus*, *--from*, *--thread* and *--no-kernel*, apply here too,
except *--split*.

# EXIT STATUS

0 on success. 1 if an input cannot be read, if _FUNCTION_ fits no function or
several, if it has no lines to show, or if its code is not to be had: it is the kernel's, its binary has
changed, or it was recorded with *--no-code*. 2 for a mistake in the arguments.

# EXAMPLES

A Java method, with its source:

	flamewalk annotate App.hot --source-dir src/main/java

Generated code that has no name:

	flamewalk annotate '[jit]'

A library that has been upgraded since:

	flamewalk annotate deflate --binary old/libz.so.1

# SEE ALSO

*flamewalk-record*(1), *flamewalk-report*(1)
