// reads TURNS [KEYS]: in each turn, asks descriptor 99 for 1, 100 and 4,096 bytes, and fails to
// read descriptor 98. With KEYS, it asks instead for each size from 1 to that.
#include "work.h"
#include <fcntl.h>

static char buffer[1 << 20];

KEPT void ask(int descriptor, long size) {
    long length = read(descriptor, buffer, (size_t)size);
    keep(&length);
}

KEPT void small(void) {
    ask(99, 1);
    ask(99, 100);
    keep(NULL);
}

KEPT void large(void) {
    ask(99, 4096);
    keep(NULL);
}

int main(int count, char **words) {
    dup2(open("/dev/zero", O_RDONLY), 99);
    for (long turn = count > 1 ? atol(words[1]) : 1; turn > 0; turn--) {
        for (long size = count > 2 ? atol(words[2]) : 0; size > 0; size--)
            ask(99, size);
        if (count <= 2) {
            small();
            large();
            ask(98, 7);
        }
    }
    return 0;
}
