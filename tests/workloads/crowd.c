// crowd COUNT: starts that many threads, one each millisecond, and announces its pid after the
// first ten. Once it has read a line, each of them calls `getppid` 100 times.
#include "work.h"
#include <pthread.h>
#include <sys/syscall.h>

enum { MOST = 1000 };

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

static void *work(void *unused) {
    pthread_rwlock_rdlock(&gate);
    for (int turn = 0; turn < 100; turn++)
        syscall(SYS_getppid);
    pthread_rwlock_unlock(&gate);
    return unused;
}

int main(int count, char **words) {
    static pthread_t threads[MOST];
    int wanted = count > 1 ? atoi(words[1]) : 0;
    if (wanted > MOST)
        return 2;
    pthread_rwlock_wrlock(&gate);
    for (int index = 0; index < wanted; index++) {
        pthread_create(&threads[index], NULL, work, NULL);
        if (index == 9)
            announce(getpid());
        usleep(1000);
    }
    announce(wanted);
    await_line();
    pthread_rwlock_unlock(&gate);
    for (int index = 0; index < wanted; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
