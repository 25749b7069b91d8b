// astray FUNCTION: spends 0.1 s below that function, which cannot be unwound. For x86-64.
#include "work.h"
#include <string.h>

KEPT void work(void) { burn(0.1); }

#ifdef __x86_64__
// Each has a pointer to its own stack in rbp and on top of its frame, and a zero below that.
#define CALLS_WORK(name, before, after)                                                            \
    void name(void);                                                                               \
    __asm__(".text; .type " #name ", @function;" #name ":" before ";"                              \
            "push %rbp; push %rsp; push $0; mov %rsp, %rbp; call work; add $16, %rsp; pop %rbp;"   \
            "ret;" after "; .size " #name ", . - " #name)

// The frame's address is the stack pointer, negated twice.
CALLS_WORK(strange_rule, ".cfi_startproc; .cfi_escape 0x0f, 4, 0x77, 32, 0x1f, 0x1f",
           ".cfi_endproc");
CALLS_WORK(wild_rule, ".cfi_startproc; .cfi_def_cfa_offset 0x7000000", ".cfi_endproc");
CALLS_WORK(wrong_rule, ".cfi_startproc; .cfi_def_cfa_offset 16", ".cfi_endproc");
CALLS_WORK(false_pointer, "", "");
#define RUN(name)                                                                                  \
    if (count > 1 && !strcmp(words[1], #name))                                                     \
    name()
#else
#define RUN(name) keep(words + count)
#endif

int main(int count, char **words) {
    RUN(strange_rule);
    RUN(wild_rule);
    RUN(wrong_rule);
    RUN(false_pointer);
    return 0;
}
