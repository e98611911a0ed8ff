# Makes a new function ten times a second, and runs it for 2 ms.
import itertools
import time

for n in itertools.count():
    names = {}
    source = f"def made{n}(s):\n" + "    for i in range(50): s = (s * 31 + i) & 0xffff\n" * 20
    exec(compile(source, f"made{n}.py", "exec"), names)
    end = time.monotonic() + 0.002
    while time.monotonic() < end:
        names[f"made{n}"](n)
    time.sleep(0.1)
