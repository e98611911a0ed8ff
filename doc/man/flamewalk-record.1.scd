flamewalk-record(1)

# NAME

flamewalk-record - profile a command or running processes

# SYNOPSIS

*flamewalk record* [_OPTION_...] [*--*] _COMMAND_...++
*flamewalk record* [_OPTION_...] *-p* _PID_[,_PID_] | *--cgroup* _PATH_ | *-a*

# DESCRIPTION

Samples the target, with all its threads and the processes that it starts, until it
ends, *-d* has passed, or SIGINT, SIGTERM or SIGHUP comes. A command gets those
signals too, and is waited for. A process that was attached to is left as it was.

Without *-o* it writes _flamewalk.zst_ and _flamewalk.html_. An earlier recording of
the same name becomes _NAME.old_. A summary goes to standard error.

# OPTIONS

*-p*, *--pid* _PID_[,_PID_]
	Attach to running processes, and to their descendants.

*--cgroup* _PATH_
	Sample everything in the cgroup with this directory.

*-a*, *--all*
	Sample the whole machine.

*-d*, *--duration* _DURATION_
	Stop sampling after this long, such as 500ms, 30s or 2m.

*--delay* _DURATION_
	Leave out this much at the start; *-d* counts from then. With *-1*, record
	nothing until *--control* says so.

*--control* _FIFO_[,_ACK_]
	Take the lines *enable* and *disable* from this FIFO, and answer each with
	*ack* on the second. A FIFO that does not exist is made, and later removed.

*-F*, *--frequency* _HZ_
	Samples a second, for each busy thread. The default is 999. A clock's rate is
	moved by up to 4%, to keep out of step with loops that have round periods.

*-e*, *--event* _EVENT_
	What triggers samples: cpu-clock (the default), task-clock, page-faults,
	minor-faults, major-faults, context-switches, cpu-migrations, cycles,
	ref-cycles, instructions, branches, branch-misses, cache-references,
	cache-misses, stalled-cycles-frontend or stalled-cycles-backend.

*--unwind* _MODE_
	*fp* takes the kernel's frame-pointer chain. *dwarf* uses call-frame information
	alone. *auto*, the default, also reads the machine code where there is none.

*--stack-size* _BYTES_
	How much stack to copy with each sample, up to 64K. The default is as much as
	the buffers hold without losing samples. The rest is read from the process.

*--wall*
	Also count the time that threads spend off the CPU.

*--no-jit-env*
	Do not ask a JVM for the names of its generated code. Only one that cannot be
	read from outside is ever asked, and the first request sends it a SIGQUIT.

*--debug-dir* _DIR_
	Also look here for debug files. May be repeated.

*--debuginfod*
	Fetch missing debug files from the servers in DEBUGINFOD_URLS.

*-o*, *--output* _FILE_
	Write this file, in the format that its ending names; see
	*flamewalk-export*(1). May be repeated. *-* is folded text on standard output.

*--format* _NAME_
	Use this format, whatever the endings.

*--every* _DURATION_
	Write complete files for each interval. Each _FILE_ is then a pattern for
	*strftime*(3); the default is flamewalk-%Y%m%d-%H%M%S.zst.

*--keep* _N_
	With *--every*, delete this run's files of all but the last _N_ intervals.

*--label* _KEY_=_VALUE_
	Label the profile. May be repeated.

*--push* _URL_
	Send each interval to Pyroscope or Alloy. Files are then written only with *-o*.
	Credentials come from FLAMEWALK_PUSH_TOKEN, or FLAMEWALK_PUSH_USER and
	FLAMEWALK_PUSH_PASSWORD, and FLAMEWALK_PUSH_TENANT. With \_FILE added to its
	name, each names a file that holds the value.

*--push-ca* _FILE_
	Trust these certificate authorities, not the system's.

*--push-queue* _BYTES_
	Keep this much while the store is down. The default is 32M.

*--no-code*
	Keep no generated code for *flamewalk-annotate*(1).

*-q*, *--quiet*
	Print only errors.

# EXIT STATUS

That of the command, or 128 plus the number of the signal that ended it; 0 when
attached. 126 if the command cannot be run, and 127 if it is not found. 125 if
flamewalk itself fails, also for a wrong command line, a full disk, or samples that
could not be pushed.

# EXAMPLES

```
flamewalk record -- node server.js
flamewalk record -p 4242 -d 30s -o server.svg
flamewalk record --wall -- ./client
flamewalk record -a -F 99 --every 60s --keep 60 -o 'host-%H%M.pb.gz'
```

# SEE ALSO

*flamewalk*(1), *flamewalk-report*(1), *flamewalk-doctor*(1)
