"""The same as grows.c."""

import os
import sys
import time

kept: list[bytes] = []


def leak(size: int) -> None:
    kept.append(b"x" * size)


def churn(size: int) -> None:
    bytes(size)


def spike(size: int) -> None:
    blocks: list[bytes] = []
    for _ in range(80):
        blocks.append(b"x" * size)


def await_line() -> None:
    if len(sys.argv) > 1:
        sys.stdin.readline()


print(os.getpid(), file=sys.stderr, flush=True)
await_line()
# rperf learns of the interpreter from its first samples.
for _ in range(50):
    bytearray(600_000)
    time.sleep(0.01)
spike(1_500_000)
for turn in range(6000):
    if turn % 3 == 0:
        leak(20_000)
    churn(100_000)
print("done", file=sys.stderr, flush=True)
await_line()
# An orderly exit would free what it has kept.
os._exit(0)
