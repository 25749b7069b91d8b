// timed FILE COMMAND...: runs the command, and writes to the file the nanoseconds of CPU time that
// `getrusage` gives for it and its descendants.
#include "work.h"
#include <sys/resource.h>
#include <sys/wait.h>

int main(int count, char **words) {
    if (count < 3)
        return 2;
    if (fork() == 0) {
        execvp(words[2], words + 2);
        _exit(127);
    }
    int status;
    struct rusage usage;
    wait(&status);
    getrusage(RUSAGE_CHILDREN, &usage);
    long seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec;
    long microseconds = usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    FILE *file = fopen(words[1], "w");
    fprintf(file, "%ld", (seconds * 1000000 + microseconds) * 1000);
    fclose(file);
    return status != 0;
}
