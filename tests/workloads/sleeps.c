// sleeps peaks: sleeps 2 ms 90 times and 50 ms 10 times, and announces how long each took, in ns.
// sleeps stall: sleeps for a moment 100,000 times, and once for 50 ms.
// sleeps wall: computes for 300 ms, and sleeps for 700 ms.
// sleeps always: announces its pid, and waits for a line.
#include "work.h"
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

KEPT long nap(long nanoseconds) {
    long start = now();
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
    return now() - start;
}

#define NAP_IN(name, nanoseconds)                                                                  \
    KEPT void name(void) {                                                                         \
        nap(nanoseconds);                                                                          \
        keep(NULL);                                                                                \
    }

NAP_IN(stall, 50000000)
NAP_IN(rest, 700000000)

// A timer may expire before its thread has left the CPU, so the kernel's count decides.
static void nap_until(long blocks) {
    for (struct rusage used; getrusage(RUSAGE_SELF, &used) == 0 && used.ru_nvcsw < blocks;)
        nap(10000);
}

KEPT void compute(void) { burn(0.3); }

KEPT void listen_for_ever(void) {
    await_line();
    keep(NULL);
}

int main(int count, char **words) {
    const char *how = count > 1 ? words[1] : "";
    prctl(PR_SET_TIMERSLACK, 1);
    for (int turn = 0; !strcmp(how, "peaks") && turn < 100; turn++)
        announce(nap(turn % 10 ? 2000000 : 50000000));
    if (!strcmp(how, "stall")) {
        nap_until(60000);
        stall();
        nap_until(100000);
    }
    if (!strcmp(how, "wall")) {
        compute();
        rest();
    } else if (!strcmp(how, "always")) {
        announce(getpid());
        listen_for_ever();
    }
    return 0;
}
