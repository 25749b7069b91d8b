// hoard MODE:
//   many    holds a million small blocks, and frees them
//   busy    allocates without a pause, and leaks a little, until it is killed
//   steady  keeps 24 MB at its start, and then leaks 1 MB every 50 ms, for some seconds or for ever
//   pair    prints the nanoseconds of a malloc and a free of a small block
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

static void *volatile kept;

NAMED static void many(void) {
    static void *volatile blocks[1000000];
    for (int index = 0; index < 1000000; index++) {
        blocks[index] = malloc(16);
    }
    for (int index = 0; index < 1000000; index++) {
        free(blocks[index]);
    }
}

NAMED static void start_up(void) { kept = memset(malloc(24000000), 1, 24000000); }

NAMED static void leak(void) {
    kept = memset(malloc(1000000), 1, 1000000); // The leak.
}

NAMED static void pairs(int count) {
    for (int index = 0; index < count; index++) {
        kept = malloc(32);
        free(kept);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **words) {
    if (!strcmp(words[1], "many")) {
        many();
    } else if (!strcmp(words[1], "pair")) {
        double start = now();
        pairs(atoi(words[2]));
        printf("%.2f\n", (now() - start) / atoi(words[2]));
    } else if (!strcmp(words[1], "steady")) {
        start_up();
        fputs("ready\n", stderr);
        for (int turn = 0; count < 3 || turn < 20 * atoi(words[2]); turn++) {
            usleep(50000);
            leak();
        }
    } else {
        fputs("ready\n", stderr);
        for (double last = now();; pairs(1000)) {
            if (now() - last > 50e6) {
                last = now();
                leak();
            }
        }
    }
}
