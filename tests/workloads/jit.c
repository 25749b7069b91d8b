// jit SECONDS: spends that time below code that it makes at address 0x10000000.
// The code keeps no frame pointer on x86-64, as Python's trampolines keep none.
#define _GNU_SOURCE
#include "work.h"
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
// sub $8, %rsp; call *%rdi; add $8, %rsp; ret
static const unsigned char thunk[] = {0x48, 0x83, 0xEC, 8, 0xFF, 0xD7, 0x48, 0x83, 0xC4, 8, 0xC3};
#else
// stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret
static const unsigned thunk[] = {0xA9BF7BFD, 0x910003FD, 0xD63F0000, 0xA8C17BFD, 0xD65F03C0};
#endif

static double seconds;

KEPT void called_by_jit(void) { burn(seconds); }

int main(int count, char **words) {
    seconds = count > 1 ? atof(words[1]) : 1;
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *code = mmap((void *)0x10000000, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, thunk, sizeof thunk);
    __builtin___clear_cache(code, code + 4096);
    ((void (*)(void (*)(void)))code)(called_by_jit);
    keep(code);
    return 0;
}
