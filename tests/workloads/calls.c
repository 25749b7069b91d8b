// calls: 10 times, `recurse` calls itself down to a depth of 3, and `forward` ends in a jump. Each
// level, and what is jumped to, takes 2 ms.
#include "work.h"

KEPT void recurse(int depth) {
    usleep(2000);
    if (depth > 1)
        recurse(depth - 1);
    keep(NULL);
}

KEPT void forwarded(void) {
    usleep(2000);
    keep(NULL);
}

KEPT void forward(void) { forwarded(); }

KEPT int wrapper(unsigned time) { return usleep(time); }

int main(void) {
    for (int turn = 0; turn < 10; turn++) {
        recurse(3);
        forward();
        forwarded();
    }
    return 0;
}
