// rehouse same|other SECONDS: puts anonymous memory in the place of a part of its code, announces
// its pid and runs there. With `other`, that memory has one byte changed.
#define _GNU_SOURCE
#include "work.h"
#include <string.h>
#include <sys/mman.h>

#define HOUSED __attribute__((noipa, section("housed")))
#define PAGE 65536

extern char __start_housed[];

HOUSED __attribute__((aligned(PAGE))) void housed_leaf(void) { count_to(TURNS); }

HOUSED void housed_caller(void) {
    housed_leaf();
    keep(NULL);
}

// It fills the page, whatever comes after.
HOUSED __attribute__((aligned(PAGE))) void housed_end(void) {}

int main(int count, char **words) {
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *copy = mmap(NULL, PAGE, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count < 3 || copy == MAP_FAILED)
        return 1;
    memcpy(copy, __start_housed, PAGE);
    if (strcmp(words[1], "other") == 0)
        copy[2000] ^= 1;
    __builtin___clear_cache(copy, copy + PAGE);
    mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
    if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __start_housed) == MAP_FAILED)
        return 1;
    announce(getpid());
    while (cpu_seconds() < atof(words[2]))
        housed_caller();
    return 0;
}
