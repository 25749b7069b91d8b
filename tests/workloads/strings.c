// strings SECONDS: spends that time in the C library's `strcmp`.
#include "work.h"
#include <string.h>

static char texts[2][1 << 14];

int main(int count, char **words) {
    double end = cpu_seconds() + (count > 1 ? atof(words[1]) : 1);
    for (int side = 0; side < 2; side++)
        memset(texts[side], 'a', sizeof texts[side] - 1);
    int differences = 0;
    while (cpu_seconds() < end)
        for (int turn = 0; turn < 1000; turn++) {
            keep(texts);
            differences += strcmp(texts[0], texts[1]) != 0;
        }
    return differences;
}
