"""frames.py DEPTH SECONDS: spins below that many different functions, and prints the percent of the
time that it did not run."""

import sys
import time

# No turn of the loop takes this many nanoseconds unless it is interrupted.
GAP = 1000


def spin(seconds):
    clock = time.perf_counter_ns
    start = last = clock()
    end, lost = start + seconds * 1e9, 0
    while last < end:
        now = clock()
        lost += now - last if now - last > GAP else 0
        last = now
    print(100 * lost / (last - start), flush=True)


scope = {"level2": spin}
depth = int(sys.argv[1])
for level in range(3, depth + 1):
    source = f"def level{level}(seconds): level{level - 1}(seconds)"
    exec(compile(source, f"/srv/site/package/module{level // 3}.py", "exec"), scope)
scope[f"level{depth}"](float(sys.argv[2]))
