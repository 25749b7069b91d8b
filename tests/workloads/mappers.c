// mappers: threads map and unmap memory at once, and so contend for the lock of their address
// space.
#include "work.h"
#include <pthread.h>
#include <sys/mman.h>

static void *map(void *unused) {
    while (cpu_seconds() < 0.1)
        munmap(mmap(NULL, 1 << 18, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               1 << 18);
    return unused;
}

int main(void) {
    pthread_t threads[4];
    for (int index = 0; index < 4; index++)
        pthread_create(&threads[index], NULL, map, NULL);
    for (int index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
