// horde processes COUNT: runs that many short processes of itself, two at a time.
// horde threads COUNT: has that many threads at once, of which each spends 2 ms.
// horde paths SECONDS: spends that time on ever new call paths.
// horde orphan SECONDS: announces its pid once only a second thread is left, which spends that
// time. All but the last end by announcing the CPU time of it all, in milliseconds.
#include "work.h"
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

static pthread_barrier_t all_started;
static pthread_t first_thread;
static double amount;

KEPT void horde_work(double seconds) {
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        count_to(50000);
}

KEPT void branch(long path, int depth) {
    if (depth == 0) {
        horde_work(0.001);
    } else if (path & 1) {
        branch(path / 2, depth - 1);
        keep(&path);
    } else {
        branch(path / 2, depth - 1);
        keep(&depth);
    }
}

static void *in_crowd(void *unused) {
    pthread_barrier_wait(&all_started);
    horde_work(0.002);
    return unused;
}

static void *as_orphan(void *unused) {
    pthread_join(first_thread, NULL);
    announce(getpid());
    horde_work(amount);
    return unused;
}

static long milliseconds(int who) {
    struct rusage used;
    getrusage(who, &used);
    return (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 +
           (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000;
}

int main(int count, char **words) {
    if (count < 3) {
        horde_work(0.0003);
        return 0;
    }
    amount = atof(words[2]);
    pthread_t *threads = calloc((size_t)amount + 1, sizeof *threads);
    if (!strcmp(words[1], "orphan")) {
        first_thread = pthread_self();
        pthread_create(threads, NULL, as_orphan, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(words[1], "threads")) {
        pthread_barrier_init(&all_started, NULL, (unsigned)amount);
        for (int index = 0; index < amount; index++)
            pthread_create(&threads[index], NULL, in_crowd, NULL);
        for (int index = 0; index < amount; index++)
            pthread_join(threads[index], NULL);
    }
    for (int index = 0; !strcmp(words[1], "processes") && index < amount; index++) {
        if (fork() == 0)
            _exit(execl(words[0], words[0], NULL));
        if (index > 0)
            wait(NULL);
    }
    for (long path = 0; !strcmp(words[1], "paths") && cpu_seconds() < amount; path++)
        branch(path, 24);
    wait(NULL);
    announce(milliseconds(RUSAGE_SELF) + milliseconds(RUSAGE_CHILDREN));
    return 0;
}
