// Pages that come and go in every way. Each function called `keeps_` leaves 16 MiB resident, and
// each called `frees_` leaves nothing. It announces itself, and waits for a line before and after.
// With an argument it only runs `keeps_joined`.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

enum { SIZE = 16 << 20, HUGE_PAGE = 2 << 20 };

static inline __attribute__((always_inline)) char *touched(char *start) {
    for (volatile char *place = start; place < start + SIZE; place += 4096) {
        *place = 1;
    }
    return start;
}

static char *mapped(size_t size, int flags) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
}

NAMED static void keeps_private(void) { touched(mapped(SIZE, MAP_PRIVATE)); }

NAMED static void keeps_shared(void) { touched(mapped(SIZE, MAP_SHARED)); }

NAMED static int keeps_populated(void) {
    return mmap(NULL, SIZE, PROT_WRITE, MAP_ANONYMOUS | MAP_PRIVATE | MAP_POPULATE, -1, 0) != NULL;
}

NAMED static void keeps_break(void) { touched(sbrk(SIZE)); }

NAMED static void frees_break(void) {
    // A huge page that the rest of the heap shared would stay.
    sbrk(-(intptr_t)sbrk(0) & (HUGE_PAGE - 1));
    touched(sbrk(SIZE));
    sbrk(-SIZE);
}

NAMED static void frees_unmapped(void) { munmap(touched(mapped(SIZE, MAP_PRIVATE)), SIZE); }

NAMED static void frees_advised(void) {
    madvise(touched(mapped(SIZE, MAP_PRIVATE)), SIZE, MADV_DONTNEED);
}

static char *huge(void) {
    uintptr_t start = (uintptr_t)mapped(SIZE + HUGE_PAGE, MAP_PRIVATE);
    char *aligned = (char *)((start + HUGE_PAGE - 1) & -(uintptr_t)HUGE_PAGE);
    madvise(aligned, SIZE, MADV_HUGEPAGE);
    return aligned;
}

NAMED static void keeps_huge(void) { touched(huge()); }

NAMED static void frees_huge(void) { munmap(touched(huge()), SIZE); }

// What is written to a file is not the process's, and nor is what a file's cache gets for it.
NAMED static int frees_to_file(int file) {
    static char block[1 << 16];
    for (int written = 0; written < SIZE; written += (int)sizeof block) {
        if (write(file, block, sizeof block) < 0) {
            return 1;
        }
    }
    return fsync(file) || posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

NAMED static int frees_from_file(int file) {
    static char block[1 << 16];
    for (off_t at = 0; at < SIZE; at += (off_t)sizeof block) {
        if (pread(file, block, sizeof block, at) < 0) {
            return 1;
        }
    }
    return 0;
}

// Small pages, which khugepaged then joins.
NAMED static void keeps_joined(void) {
    char *start = huge(), line[100];
    madvise(start, SIZE, MADV_NOHUGEPAGE);
    madvise(touched(start), SIZE, MADV_HUGEPAGE);
    for (int kibibytes = 0; kibibytes < SIZE >> 10; usleep(10000)) {
        FILE *file = fopen("/proc/self/smaps_rollup", "r");
        while (fgets(line, sizeof line, file)) {
            sscanf(line, "AnonHugePages: %d", &kibibytes);
        }
        fclose(file);
    }
}

int main(int count, char **words) {
    (void)words;
    if (count > 1) {
        keeps_joined();
        return 0;
    }
    touched(mapped(SIZE, MAP_PRIVATE));
    fprintf(stderr, "%d\n", getpid());
    getchar();
    int file = open("written", O_RDWR | O_CREAT, 0600);
    if (frees_to_file(file) || frees_from_file(file) || frees_to_file(memfd_create("own", 0))) {
        return 1;
    }
    frees_break();
    frees_unmapped();
    frees_advised();
    frees_huge();
    keeps_private();
    keeps_shared();
    keeps_populated();
    keeps_break();
    keeps_huge();
    fputs("done\n", stderr);
    getchar();
}
