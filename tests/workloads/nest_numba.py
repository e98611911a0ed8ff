"""Spends half a second of CPU time in two functions that numba compiles."""
import time

import numba


@numba.njit
def inner(n):
    total = 0.0
    for i in range(n):
        total += (i * i) % 7
    return total


@numba.njit
def outer(n):
    return inner(n) + 1


def drive():
    outer(1)
    until = time.process_time() + 0.5
    while time.process_time() < until:
        outer(1000000)


drive()
