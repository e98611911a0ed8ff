objects/tests/unit/jit_listener_test: EXTRA_LIBS = -Wl,--wrap=ppoll
