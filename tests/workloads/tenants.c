// tenants anonymous|memfd: a JIT that runs `first` for 0.6 s, and then `second` at the same address
// for 0.3 s. It lists each in its map beforehand, and announces its pid.
#define _GNU_SOURCE
#include "work.h"
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
// 1: dec %rdi; jnz 1b; ret
static const unsigned char loop[] = {0x48, 0xFF, 0xCF, 0x75, 0xFB, 0xC3};
#else
// 1: subs x0, x0, 1; b.ne 1b; ret
static const unsigned loop[] = {0xF1000400, 0x54FFFFE1, 0xD65F03C0};
#endif

static void run(char *code, const char *name, double seconds) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    FILE *map = fopen(path, "a");
    if (!map || fprintf(map, "%lx %zx %s\n", (long)code, sizeof loop, name) < 0 || fclose(map))
        abort();
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        ((void (*)(long))code)(TURNS);
}

int main(int count, char **words) {
    int file = count > 1 && strcmp(words[1], "memfd") == 0 ? memfd_create("code", 0) : -1;
    if (file >= 0 && ftruncate(file, 4096) != 0)
        return 1;
    int sharing = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, sharing, file, 0);
    announce(getpid());
    run(code, "first", 0.6);
    run(code, "second", 0.3);
    return 0;
}
