// throng THREADS SECONDS: the threads share that CPU time, in short turns on thousands of paths.
#define TURNS 20000
#include "../../tests/workloads/work.h"
#include <pthread.h>

static double share;

KEPT static void left(unsigned path);
KEPT static void right(unsigned path);

static inline __attribute__((always_inline)) void descend(unsigned path) {
    if (path == 1)
        burn(0.0005);
    else
        (path & 1 ? left : right)(path >> 1);
    keep(NULL);
}

KEPT static void left(unsigned path) { descend(path); }
KEPT static void right(unsigned path) { descend(path); }

static void *work(void *number) {
    unsigned seed = (unsigned)(size_t)number;
    while (cpu_seconds() < share) {
        descend(1u << 14 | (unsigned)rand_r(&seed) % (1u << 14));
        usleep((unsigned)rand_r(&seed) % 1500000);
    }
    return NULL;
}

int main(int count, char **words) {
    size_t threads = count > 2 ? strtoul(words[1], NULL, 10) : 0;
    pthread_t *all = calloc(threads, sizeof *all);
    share = atof(words[2]) / (double)threads;
    for (size_t index = 0; index < threads; index++)
        pthread_create(&all[index], NULL, work, (void *)index);
    for (size_t index = 0; index < threads; index++)
        pthread_join(all[index], NULL);
}
