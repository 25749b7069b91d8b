// faults: touches 20,000 new pages in `touch_pages`.
#include "work.h"
#include <sys/mman.h>

KEPT void touch_pages(long pages, long size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    volatile char *memory = mmap(NULL, (size_t)(pages * size), PROT_WRITE, flags, -1, 0);
    madvise((void *)memory, (size_t)(pages * size), MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++)
        memory[page * size] = 1;
}

int main(void) {
    touch_pages(20000, sysconf(_SC_PAGESIZE));
    return 0;
}
