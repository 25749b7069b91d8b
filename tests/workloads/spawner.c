// spawner: starts 1,500 threads and 100 processes, one after another, which do nothing.
#include "work.h"
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

KEPT void *nothing(void *same) { return same; }

int main(int count, char **words) {
    for (int turn = 0; count == 1 && turn < 1500; turn++) {
        pthread_t thread;
        pthread_create(&thread, NULL, nothing, NULL);
        pthread_join(thread, NULL);
        pid_t child;
        if (turn < 100 && !posix_spawn(&child, words[0], NULL, NULL, (char *[]){"", "", 0}, NULL))
            wait(NULL);
    }
    return 0;
}
