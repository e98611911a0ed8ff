objects/tests/unit/jitmap_test: EXTRA_LIBS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
