"""Kinds of Python program. Usage: script.py MODE MILLISECONDS, which are of CPU time."""
import os
import sys
import threading
import time
import zlib

DATA = str(list(range(3000))).encode()


def work(count):
    total = 0
    for i in range(count):
        total = (total * 31 + i) & 0xFFFF  # the hot line
    return total


class Left:
    def step(self):
        return work(240)


class Right:
    def step(self):
        return work(80)


def left():
    return Left().step()


def right():
    return Right().step()


def turns():
    """Two chains take turns every few microseconds, so a late reading mixes them."""
    for _ in range(50):
        left()
        right()


def key(_):
    return work(3000)


def squeeze():
    return zlib.compress(DATA)


def native():
    sorted(range(5), key=key)
    squeeze()


def descend(depth):
    return descend(depth - 1) if depth else work(100000)


def deep():
    descend(799)


def produce():
    for _ in range(10):
        yield work(2000)


async def wait_and_work():
    import asyncio
    for _ in range(5):
        await asyncio.sleep(0)
        work(4000)


async def task():
    await wait_and_work()


def suspended():
    import asyncio
    sum(produce())
    asyncio.run(task())


def squeeze_often():
    for _ in range(20):
        squeeze()


def threads():
    """zlib lets go of the GIL, so both run at once."""
    thread = threading.Thread(target=squeeze_often)
    thread.start()
    work(100000)
    thread.join()


def run_even(function):
    function()


def run_odd(function):
    function()


def reuse():
    """Each code object is freed before the next is made, which then gets its address."""
    for name, run in ("even", run_even), ("odd", run_odd):
        names = {"work": work}
        exec(f"def {name}(): work(5000)", names)
        run(names.pop(name))


def stuck_on_lock(lock):
    lock.acquire()


def stuck_on_pipe(depth):
    """Each level takes a call of the interpreter, so the stack is longer than the kernel's copy."""
    if depth:
        list(map(stuck_on_pipe, [depth - 1]))
    print("stuck", flush=True)
    os.read(os.pipe()[0], 1)


def stuck():
    lock = threading.Lock()
    lock.acquire()
    threading.Thread(target=stuck_on_lock, args=[lock]).start()
    stuck_on_pipe(200)


def größe():
    work(10000)


def repeat(step):
    step()  # which may import
    end = time.process_time() + int(sys.argv[2]) / 1000
    while time.process_time() < end:
        step()


def forked():
    if os.fork():
        os.wait()
    else:
        repeat(turns)


def main():
    print(os.getpid(), flush=True)
    for mode in sys.argv[1].split(","):
        if mode == "forked":
            forked()
        else:
            repeat(globals()[mode])


if __name__ == "__main__":
    main()
