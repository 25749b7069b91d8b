// probed [CALLS]: calls functions and hits USDT probes with known arguments. It announces the
// nanoseconds of one hit of `demo:tick`.
#include "work.h"
#include <fcntl.h>
#include <sys/mman.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE(name)                                                                            \
    volatile unsigned short demo_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(tick);
SEMAPHORE(query__start);
SEMAPHORE(query__done);

struct pair {
    long first, second;
};

long total;

KEPT int handle_read(int id, const char *name, unsigned char flags, long size) {
    total += id + size + flags + name[0];
    return -id;
}

KEPT long handle_write(double share, short id, struct pair pair) {
    total += (long)share + pair.first;
    return id * 2;
}

KEPT void look(const char *text) {
    keep(text);
    total++;
}

KEPT void query(const char *text, unsigned microseconds) {
    if (demo_query__start_semaphore)
        DTRACE_PROBE1(demo, query__start, text);
    usleep(microseconds);
    DTRACE_PROBE1(demo, query__done, text);
}

int main(int count, char **words) {
    int calls = count > 1 ? atoi(words[1]) : 100;
    double start = wall_seconds();
    for (int id = 1; id <= calls; id++)
        DTRACE_PROBE3(demo, tick, -id, (unsigned char)200, 7);
    announce((long)((wall_seconds() - start) * 1e9 / calls));
    // The same probe in another place, with its arguments elsewhere.
    DTRACE_PROBE3(demo, tick, count - 2, (unsigned char)calls, 7);
    if (count > 1)
        return 0;
    for (int id = 1; id <= calls; id++) {
        handle_read(id, id % 4 ? "small" : "large\033[2J", 255, -1000L * id);
        handle_write(0.5, (short)-id, (struct pair){1, 2});
    }
    for (int turn = 0; turn < 10; turn++)
        query("select 1", 100);
    query("update slowly", 30000);

    // Each page is in the file, and in no page table of this process.
    int file = open("untouched", O_CREAT | O_RDWR, 0600);
    if (write(file, "/no/such/file", 14) != 14)
        return 1;
    look(mmap(NULL, 14, PROT_READ, MAP_PRIVATE, file, 0));
    return open(mmap(NULL, 14, PROT_READ, MAP_PRIVATE, file, 0), O_RDONLY) != -1;
}
