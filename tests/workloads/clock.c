// clock: spends 0.3 s reading the time through the vDSO.
#include "work.h"

int main(void) {
    struct timespec now;
    while (cpu_seconds() < 0.3)
        for (int turn = 0; turn < 10000; turn++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return 0;
}
