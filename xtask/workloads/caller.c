// caller CALLS: makes that many system calls on a descriptor, and prints the nanoseconds of one.
#include "../../tests/workloads/work.h"
#include <fcntl.h>

int main(int count, char **words) {
    long calls = count > 1 ? atol(words[1]) : 1;
    int sink = open("/dev/null", O_WRONLY);
    double start = wall_seconds();
    for (long call = 0; call < calls; call++)
        if (write(sink, "", 1) != 1)
            return 1;
    printf("%f\n", (wall_seconds() - start) * 1e9 / (double)calls);
    return 0;
}
