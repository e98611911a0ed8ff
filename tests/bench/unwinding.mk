objects/tests/bench/unwinding: EXTRA_LIBS = -lunwind-generic -lsqlite3
