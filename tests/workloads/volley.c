// volley TURNS: two processes pass a byte back and forth. It announces the nanoseconds that took.
#include "work.h"
#include <sys/wait.h>

int main(int count, char **words) {
    int there[2], back[2];
    if (pipe(there) || pipe(back))
        return 1;
    struct timespec start, end;
    pid_t child = fork();
    clock_gettime(CLOCK_MONOTONIC, &start);
    char byte = 0;
    for (long turn = count > 1 ? atol(words[1]) : 1; turn > 0; turn--)
        if (child ? write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1
                  : read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1)
            return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (child && wait(NULL) == child)
        announce((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
    return 0;
}
