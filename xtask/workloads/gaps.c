// gaps DEPTH SECONDS: watches the clock below that many frames, and prints the percent of the time
// that interrupts took from it. Unlike the time of fixed work, that does not drift with the CPU.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// In nanoseconds. A shorter gap is the loop's own, and a longer one another task's turn.
enum { SHORTEST = 1000, LONGEST = 500000 };

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noipa)) double watch(double seconds) {
    double all = 0, lost = 0;
    for (long before = now(), after; all < seconds * 1e9; before = after) {
        for (int turn = 0; turn < 300; turn++)
            __asm__ volatile("");
        after = now();
        double gap = (double)(after - before);
        all += gap < LONGEST ? gap : 0;
        lost += gap > SHORTEST && gap < LONGEST ? gap : 0;
    }
    return 100 * lost / all;
}

__attribute__((noipa)) double descend(int depth, double seconds) {
    char frame[64];
    double percent = depth > 1 ? descend(depth - 1, seconds) : watch(seconds);
    __asm__ volatile("" : : "r"(frame) : "memory");
    return percent;
}

int main(int count, char **words) {
    return count < 3 || printf("%f\n", descend(atoi(words[1]), atof(words[2]))) < 0;
}
