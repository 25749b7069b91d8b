"""Workloads whose answers are known: `work.py MODE [NUMBER]`."""

import sys
import time


def spin(rounds):
    total = 0
    for number in range(rounds):
        total += number * number
    return total


def one():
    return spin(1000)


def three():
    return spin(1000), spin(1000), spin(1000)


class Shares:
    def six(self):
        return spin(1000), spin(1000), spin(1000), spin(1000), spin(1000), spin(1000)


def until(seconds, work):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        work()


def split(seconds):
    print("ready", flush=True)
    until(seconds, lambda: (one(), three(), Shares().six()))


def steady(seconds):
    until(seconds, lambda: spin(1_000_000))


def restless(seconds):
    until(seconds, lambda: (one(), three(), Shares().six()))


def phases(seconds):
    steady(seconds / 2)
    restless(seconds / 2)


def nap(seconds):
    frame, lines = sys._getframe(), []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        lines.append(f"{name}\t{frame.f_code.co_filename}\t{frame.f_lineno + (4 if not lines else 0)}")
        frame = frame.f_back
    print("\n".join(lines) + "\nready", flush=True)

    time.sleep(seconds)


def pages(seconds):
    yield nap(seconds)


class Résumé:
    def __init__(self, seconds):
        self.pages = sorted([seconds], key=lambda it: [page for page in pages(it)])


def blocked(seconds):
    try:
        raise ValueError
    except ValueError:
        Résumé(
            seconds,
        )


def descend(depth, seconds):
    return descend(depth - 1, seconds) if depth > 1 else until(seconds, one)


def deep(seconds):
    sys.setrecursionlimit(5000)
    descend(2000, seconds)


def sort_in_c(compare):
    import ctypes

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback(compare))


def inner(seconds):
    until(seconds, one)


def outer(seconds):
    sort_in_c(lambda *_: inner(seconds) or 0)


def callbacks(seconds):
    sort_in_c(lambda *_: outer(seconds) or 0)


def threads(seconds):
    import threading

    others = [threading.Thread(target=until, args=(seconds, it)) for it in (one, three)]
    for thread in others:
        thread.start()
    for thread in others:
        thread.join()


def spoil(seconds, field, value):
    """Spins while one of the runtime's pointers in this frame is false. The offsets are 3.11's."""
    import ctypes

    def word(address):
        return ctypes.c_uint64.from_address(address)

    frame = word(id(sys._getframe()) + 24).value
    place = word(frame + 48 if field == "previous" else id(spoil.__code__) + 128)
    sound, place.value = place.value, value(frame)
    until(seconds, one)
    place.value = sound


def hostile(seconds):
    import ctypes

    name = "".join(["huge", "name"])
    ctypes.c_uint64.from_address(id(name) + 16).value = 1 << 40
    for field, value in [("previous", lambda it: it), ("previous", lambda _: 8), ("name", lambda _: id(name))]:
        spoil(seconds, field, value)
    until(seconds, three)


def churn(seconds):
    """Each function is freed before the next is made, and sets its number as the thread's name."""
    import ctypes

    libc, number, end = ctypes.CDLL(None), 1000, time.thread_time() + seconds
    while time.thread_time() < end:
        number += 1
        libc.prctl(15, b"%d" % number)
        scope = {"spin": spin}
        exec(compile(f"def f{number}(): spin(20000)", f"s{number}", "exec"), scope)
        scope.pop(f"f{number}")()


globals()[sys.argv[1]](float(sys.argv[2]))
