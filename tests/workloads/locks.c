// locks MODE: contends for locks in known ways.
//   contend   announces the nanoseconds waited for `table_lock`
//   deadlock  two threads each take the other's lock, and it announces that
//   alone     takes a lock that nobody else wants, and announces the nanoseconds of the quickest
//   batch
#include "work.h"
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

enum { TURNS_EACH = 10 };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER, *on_heap;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
sem_t is_held, is_done;
pthread_barrier_t both;

static inline __attribute__((always_inline)) void hold(unsigned microseconds) {
    sem_post(&is_held);
    usleep(microseconds);
}

// It ends in a jump to the library.
KEPT void hog(void) {
    pthread_mutex_lock(&table_lock);
    hold(40000);
    pthread_mutex_unlock(&table_lock);
}

KEPT void glance(void) {
    pthread_mutex_lock(&table_lock);
    hold(10000);
    pthread_mutex_unlock(&table_lock);
    keep(NULL);
}

KEPT void rebuild(void) {
    pthread_rwlock_wrlock(&index_lock);
    hold(20000);
    pthread_rwlock_unlock(&index_lock);
    keep(NULL);
}

// So does this one, which is called through a pointer.
KEPT void fill(void) {
    pthread_mutex_lock(on_heap);
    hold(8000);
    pthread_mutex_unlock(on_heap);
}

void (*volatile handler)(void) = fill;

KEPT double victim(pthread_mutex_t *lock) {
    double start = wall_seconds();
    pthread_mutex_lock(lock);
    double waited = wall_seconds() - start;
    pthread_mutex_unlock(lock);
    return waited;
}

KEPT void search(void) {
    pthread_rwlock_rdlock(&index_lock);
    pthread_rwlock_unlock(&index_lock);
    keep(NULL);
}

KEPT void *holder(void *unused) {
    for (int turn = 0; turn < TURNS_EACH; turn++) {
        hog();
        sem_wait(&is_done);
        glance();
        sem_wait(&is_done);
        rebuild();
        sem_wait(&is_done);
        handler();
        sem_wait(&is_done);
        usleep(1000);
        pthread_barrier_wait(&both);
    }
    return unused;
}

KEPT void *idle(void *unused) {
    pthread_mutex_lock(&idle_lock);
    pthread_cond_wait(&never, &idle_lock);
    return unused;
}

KEPT void *cross(void *first) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(first == &table_lock ? &other_lock : &table_lock);
    return first;
}

int main(int count, char **words) {
    pthread_t thread;
    double waited = 0;
    if (count < 2 || !strcmp(words[1], "alone")) {
        double start = cpu_seconds();
        for (int turn = 0; turn < 30000000; turn++) {
            pthread_mutex_lock(&table_lock);
            pthread_mutex_unlock(&table_lock);
        }
        announce((long)((cpu_seconds() - start) * 1e9));
    } else if (!strcmp(words[1], "deadlock")) {
        pthread_barrier_init(&both, NULL, 2);
        pthread_create(&thread, NULL, cross, &table_lock);
        pthread_create(&thread, NULL, cross, &other_lock);
        await_sleepers();
        announce(1);
        pthread_join(thread, NULL);
    } else {
        on_heap = calloc(1, sizeof *on_heap);
        pthread_barrier_init(&both, NULL, 2);
        sem_init(&is_held, 0, 0);
        sem_init(&is_done, 0, 0);
        pthread_create(&thread, NULL, idle, NULL);
        pthread_create(&thread, NULL, holder, NULL);
        for (int turn = 0; turn < 4 * TURNS_EACH; turn++) {
            sem_wait(&is_held);
            if (turn % 4 < 2)
                waited += victim(&table_lock);
            else if (turn % 4 == 2)
                search();
            else
                victim(on_heap);
            sem_post(&is_done);
            if (turn % 4 == 3)
                pthread_barrier_wait(&both);
        }
        pthread_join(thread, NULL);
        announce((long)(waited * 1e9));
    }
    return 0;
}
