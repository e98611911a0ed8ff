"""Checks stacks against the calls that sys.setprofile sees in a run of its own.

Usage: python_calls.py FOLDED MODULE [ARGUMENT...]
Prints how many samples have Python frames, and how many have a call that was never seen.
"""
import collections
import contextlib
import io
import runpy
import sys
import threading

seen = set()


def name_of(code):
    return f"py::{code.co_qualname}:{code.co_filename}_[j]".replace(";", ":")


def note(frame, event, _):
    if event == "call" and frame.f_back:
        seen.add((frame.f_back.f_code, frame.f_code))


def run_module():
    sys.argv = sys.argv[2:]
    threading.setprofile(note)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        sys.setprofile(note)
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    sys.setprofile(None)


def main():
    folded = sys.argv[1]
    run_module()
    calls = {(name_of(caller), name_of(callee)) for caller, callee in seen}
    checked, unseen = 0, collections.Counter()
    for line in open(folded):
        stack, count = line.rsplit(" ", 1)
        names = [name for name in stack.split(";") if name.startswith("py::")]
        # This script has imported some modules already, and starts the program in another way.
        if any("importlib" in name for name in names) or not any("_run_code" in name for name in names):
            continue
        checked += int(count)
        pairs = [pair for pair in zip(names[1:], names[2:]) if pair not in calls]
        # A finalizer runs wherever an object happens to be freed.
        if pairs and "__del__" not in pairs[0][1]:
            unseen[pairs[0]] += int(count)
    print(f"{sum(unseen.values())} of {checked} samples have a call that sys.setprofile never saw")
    for (caller, callee), count in unseen.most_common(5):
        print(f"  {count}: {caller} -> {callee}")


main()
