objects/tests/bench/many_cpus: EXTRA_LIBS = -lsqlite3 \
	-Wl,--wrap=syscall,--wrap=ioctl,--wrap=mmap,--wrap=ppoll,--wrap=sysconf
