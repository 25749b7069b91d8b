// elapsed COMMAND...: runs the command, and writes the seconds that it took to the file `seconds`.
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int count, char **words) {
    double start = now();
    int status = 1;
    if (count > 1 && vfork() == 0) {
        execvp(words[1], words + 1);
        _exit(127);
    }
    wait(&status);
    double seconds = now() - start;
    FILE *file = fopen("seconds", "w");
    return !file || fprintf(file, "%f", seconds) < 0 || fclose(file) != 0 || status != 0;
}
