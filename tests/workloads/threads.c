// threads: starts a thread every 4 ms, and announces its pid after the first few. Once it has read
// a line, it starts ten more, and all of them spend 20 ms in `thread_work`. It ends by announcing
// how many there were.
#include "work.h"
#include <pthread.h>
#include <stdatomic.h>

enum { MOST = 100, BEFORE = 10, AFTER = 10 };

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static pthread_t workers[MOST + AFTER];
static atomic_int told;
static int started;

KEPT void thread_work(void) { burn(0.02); }

static void *work(void *unused) {
    pthread_rwlock_rdlock(&gate);
    thread_work();
    pthread_rwlock_unlock(&gate);
    return unused;
}

static void *start_workers(void *unused) {
    while (!told && started < MOST) {
        pthread_create(&workers[started++], NULL, work, NULL);
        if (started == BEFORE)
            announce(getpid());
        usleep(4000);
    }
    return unused;
}

int main(void) {
    pthread_t starter;
    pthread_rwlock_wrlock(&gate);
    pthread_create(&starter, NULL, start_workers, NULL);
    await_line();
    told = 1;
    pthread_join(starter, NULL);
    for (int index = 0; index < AFTER; index++)
        pthread_create(&workers[started++], NULL, work, NULL);
    pthread_rwlock_unlock(&gate);
    for (int index = 0; index < started; index++)
        pthread_join(workers[index], NULL);
    announce(started);
    return 0;
}
