objects/tests/unit/unwind_memory_test: \
	EXTRA_LIBS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray
