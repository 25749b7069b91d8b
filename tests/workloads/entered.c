// entered: takes 100 page faults on the first instruction of `afresh`, and as many in a PLT stub,
// by dropping their pages.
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

// The linker puts the stubs just after this.
extern char _init[];

ALONE void call_stub(void) {
    size_t page = (size_t)getpagesize();
    for (int turn = 0; turn < 100; turn++) {
        madvise(_init - (size_t)_init % page, page, MADV_DONTNEED);
        getppid();
    }
}

int main(void) {
    enter();
    call_stub();
    return 0;
}
