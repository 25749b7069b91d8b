// deep DEPTH: spends 0.3 s below that many calls of `descend`.
#include "work.h"

KEPT void bottom(void) { burn(0.3); }

KEPT void descend(int depth) {
    if (depth > 1)
        descend(depth - 1);
    else
        bottom();
    __asm__ volatile("");
}

int main(int count, char **words) {
    descend(count > 1 ? atoi(words[1]) : 1);
    return 0;
}
