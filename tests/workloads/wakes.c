// wakes SECONDS THREADS: after each line that it reads, each of that many threads spends that time
// in a function. Then it announces the microseconds that they took in all.
#include "work.h"
#include <pthread.h>

static pthread_barrier_t turn;
static double seconds;
static _Atomic long microseconds;

KEPT void woken(double end) {
    while (cpu_seconds() < end)
        count_to(100000);
}

static void *serve(void *unused) {
    while (pthread_barrier_wait(&turn) <= 0) {
        double start = cpu_seconds();
        woken(start + seconds);
        microseconds += (long)((cpu_seconds() - start) * 1e6);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

int main(int count, char **words) {
    if (count < 3)
        return 2;
    seconds = atof(words[1]);
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, (unsigned)atoi(words[2]) + 1);
    for (int left = atoi(words[2]); left > 0; left--)
        pthread_create(&thread, NULL, serve, NULL);
    announce(0);
    while (getchar() == '\n') {
        microseconds = 0;
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        announce(microseconds);
    }
    return 0;
}
