// dumps SECONDS: makes two functions in turn, and tells of them in a jitdump. `first` and then
// `second` are at one address, and `second` then moves. Each place gets that time. None keeps a
// frame pointer.
#define _GNU_SOURCE
#include "work.h"
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// The code, the start of its CIE's rules, and its own rules.
#ifdef __x86_64__
// sub $24, %rsp; call *%rdi; add $24, %rsp; ret
static const uint8_t code[16] = {0x48, 0x83, 0xEC, 24, 0xFF, 0xD7, 0x48, 0x83, 0xC4, 24, 0xC3};
static const uint8_t common[12] = {1, 0x78, 16, 1, 0x1B, 0x0C, 7, 8, 0x90, 1};
static const uint8_t rules[12] = {0, 0x44, 0x0E, 32, 0x46, 0x0E, 8};
#else
// str x30, [sp, -32]!; blr x0; ldr x30, [sp], 32; ret
static const uint32_t code[4] = {0xF81E0FFE, 0xD63F0000, 0xF84207FE, 0xD65F03C0};
static const uint8_t common[12] = {4, 0x78, 30, 1, 0x1B, 0x0C, 31, 0};
static const uint8_t rules[12] = {0, 0x41, 0x0E, 32, 0x9E, 4, 0x42, 0xDE, 0x0E, 0};
#endif

static FILE *dump;
static double seconds;

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)

static void begin(uint32_t kind, size_t size) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    PUT(uint32_t, kind, (uint32_t)size + 16);
    PUT(int64_t, time.tv_sec * 1000000000 + time.tv_nsec);
}

static void load(uintptr_t address, const char *name) {
    begin(2, 16 + 2 * 16 + sizeof "made.src" + 2);
    PUT(uint64_t, address, 2, address, 10);
    fwrite("made.src", sizeof "made.src", 1, dump);
    PUT(uint64_t, address + 4, 11);
    PUT(uint8_t, 0xFF, 0);

    // The section is taken to follow the code.
    begin(4, 24 + 52);
    PUT(uint64_t, 52, 0, 0);
    PUT(uint32_t, 20, 0, 1 | 'z' << 8 | 'R' << 16);
    fwrite(common, sizeof common, 1, dump);
    PUT(int32_t, 24, 28, -(int)sizeof code - 32, sizeof code);
    fwrite(rules, sizeof rules, 1, dump);

    begin(0, 40 + strlen(name) + 1 + sizeof code);
    PUT(uint64_t, 0, address, address, sizeof code, 1);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, sizeof code, 1, dump);
}

KEPT void called_by_jit(void) { burn(seconds); }

static void run(char *place) {
    fflush(dump);
    memcpy(place, code, sizeof code);
    __builtin___clear_cache(place, place + sizeof code);
    ((void (*)(void (*)(void)))place)(called_by_jit);
    keep(place);
}

int main(int count, char **words) {
    seconds = count > 1 ? atof(words[1]) : 1;
    char name[32];
    sprintf(name, "jit-%d.dump", getpid());
    dump = fopen(name, "w+");
    PUT(uint32_t, 0x4A695444, 1, 40, 0, 0, (uint32_t)getpid(), 0, 0, 0, 0);
    keep(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0));
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *place = mmap(NULL, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t address = (uintptr_t)place;

    load(address, "first");
    run(place);
    load(address, "second");
    run(place);
    begin(1, 48);
    PUT(uint64_t, 0, address + 64, address, address + 64, sizeof code, 1);
    run(place + 64);
    return 0;
}
