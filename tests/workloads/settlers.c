// settlers COUNT: starts that many threads and announces its pid. Then, within a second, each
// moves from one wait to another in `settle`, which never ends. Their stacks are large.
#include "work.h"
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

static sem_t turns;

KEPT void settle(void) {
    char frame[32 << 10];
    memset(frame, 1, sizeof frame);
    keep(frame);
    pause();
    keep(frame);
}

static void *await_turn(void *unused) {
    sem_wait(&turns);
    settle();
    return unused;
}

int main(int count, char **words) {
    int threads = count > 1 ? atoi(words[1]) : 1;
    sem_init(&turns, 0, 0);
    pthread_t thread;
    for (int index = 0; index < threads; index++)
        if (pthread_create(&thread, NULL, await_turn, NULL) != 0)
            return 1;
    announce(getpid());
    for (int index = 0; index < threads; index++) {
        sem_post(&turns);
        usleep(500000U / (unsigned)threads);
    }
    return pause();
}
