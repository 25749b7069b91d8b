// entered: takes 100 page faults on the first instruction of `afresh`, by dropping its page.
#include "work.h"
#include <sys/mman.h>

// The largest page that it may run on.
#define ALONE __attribute__((aligned(65536))) KEPT

ALONE void afresh(void) {
    char frame[100];
    keep(frame);
}

ALONE void enter(void) {
    for (int turn = 0; turn < 100; turn++) {
        madvise((void *)afresh, (size_t)getpagesize(), MADV_DONTNEED);
        afresh();
    }
}

int main(void) {
    enter();
    return 0;
}
