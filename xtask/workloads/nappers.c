// nappers COUNT: has that many threads, each of which wakes once a second. It prints a line once
// all have started.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *nap(void *unused) {
    while (sleep(1) == 0)
        continue;
    return unused;
}

int main(int count, char **words) {
    pthread_t thread;
    for (int index = 0; count > 1 && index < atoi(words[1]); index++)
        if (pthread_create(&thread, NULL, nap, NULL) != 0)
            return 1;
    puts("started");
    fflush(stdout);
    return pause();
}
