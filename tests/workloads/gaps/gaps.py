import sys
from time import monotonic_ns as now


def measure():
    lost, last = 0, now()
    end = last + 100_000_000
    while last < end:
        time = now()
        if time - last > 3000:
            lost += time - last
        last = time
    print(lost / 1e6)


def descend(depth):
    descend(depth - 1) if depth else measure()


for _ in range(int(sys.argv[1])):
    descend(30)
