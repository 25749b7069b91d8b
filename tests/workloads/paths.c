// paths SECONDS: spreads that time over 65,536 call paths, each 16 calls of `left` or `right`.
// A path ends in `even` or `odd` by how many of them are `right`, so a stack proves itself.
#include "work.h"

KEPT void left(unsigned path, int depth, int rights);
KEPT void right(unsigned path, int depth, int rights);

KEPT void even(void) { count_to(5000); }
KEPT void odd(void) { count_to(5000); }

static inline __attribute__((always_inline)) void go_on(unsigned path, int depth, int rights) {
    if (depth == 0)
        (rights % 2 ? odd : even)();
    else if (path & 1)
        right(path >> 1, depth - 1, rights + 1);
    else
        left(path >> 1, depth - 1, rights);
    __asm__ volatile("");
}

KEPT void left(unsigned path, int depth, int rights) { go_on(path, depth, rights); }
KEPT void right(unsigned path, int depth, int rights) { go_on(path, depth, rights); }

int main(int count, char **words) {
    double seconds = count > 1 ? atof(words[1]) : 1;
    announce(getpid());
    for (unsigned path = 0; path % 256 || cpu_seconds() < seconds; path++)
        go_on(path, 16, 0);
    return 0;
}
