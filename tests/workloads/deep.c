// deep DEPTH [SECONDS]: spends that time, or 0.3 s, below that many frames of 256 bytes.
#include "work.h"

static double seconds = 0.3;

KEPT void bottom(void) { burn(seconds); }

KEPT void descend(int depth) {
    char frame[240];
    if (depth > 1)
        descend(depth - 1);
    else
        bottom();
    keep(frame);
}

int main(int count, char **words) {
    if (count > 2)
        seconds = atof(words[2]);
    descend(count > 1 ? atoi(words[1]) : 1);
    return 0;
}
