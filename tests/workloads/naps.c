// naps MICROSECONDS: naps and works for that long in turn, until it has used 1 s of CPU time.
#include "work.h"

int main(int count, char **words) {
    unsigned microseconds = count > 1 ? (unsigned)atoi(words[1]) : 100;
    while (cpu_seconds() < 1) {
        usleep(microseconds);
        for (double end = wall_seconds() + microseconds * 1e-6; wall_seconds() < end;)
            continue;
    }
    return 0;
}
