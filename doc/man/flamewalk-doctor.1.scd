flamewalk-doctor(1)

# NAME

flamewalk-doctor - what this user can sample here, and how to get more

# SYNOPSIS

*flamewalk doctor*

# DESCRIPTION

Tries each thing that a recording may need: sampling at all, buffers for whole
stacks, reading other processes' code, kernel frames and names, cgroups, and hardware
counters. For what fails it gives the cause and the remedy, whether that is
kernel.perf_event_paranoid, a container's seccomp filter, Yama or a limit. It changes
nothing.

# EXIT STATUS

0 if this user can sample their own programs, and otherwise 1.

# EXAMPLES

```
flamewalk doctor
sudo -u www-data flamewalk doctor
```

# SEE ALSO

*flamewalk*(1), *flamewalk-record*(1)
