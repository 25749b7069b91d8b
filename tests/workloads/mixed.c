// mixed: spends a while in each kind of frame that unwinders have stumbled over.
#define _GNU_SOURCE
#define TURNS 100000
#include "work.h"
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define WHILE 0.06
#define REPEAT for (double end = cpu_seconds() + WHILE; cpu_seconds() < end;)

KEPT void work(void) { burn(WHILE); }

#define WORK_IN(name)                                                                              \
    KEPT void name(void) {                                                                         \
        work();                                                                                    \
        keep(NULL);                                                                                \
    }

WORK_IN(in_thread)
WORK_IN(in_child)
WORK_IN(in_handler)
WORK_IN(on_other_stack)
WORK_IN(below_jit)
WORK_IN(below_assembly)

KEPT void with_alloca(size_t size) {
    char *buffer = alloca(size);
    work();
    keep(buffer);
}

// With both, gcc finds the caller's frame through a pointer that it saves in this one.
KEPT void realigned(size_t size) {
    _Alignas(128) char aligned[128];
    char *buffer = alloca(size);
    keep(aligned);
    work();
    keep(buffer);
}

KEPT void through_stubs(void) {
    REPEAT for (int turn = 0; turn < 20000; turn++) pthread_testcancel();
}

KEPT void in_vdso(void) {
    struct timespec now;
    REPEAT for (int turn = 0; turn < 2000; turn++) clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT int compare(const void *left, const void *right) {
    count_to(20);
    return *(const int *)left - *(const int *)right;
}

KEPT void through_the_library(void) {
    int numbers[500];
    REPEAT {
        for (int index = 0; index < 500; index++)
            numbers[index] = index * 7919 % 503;
        qsort(numbers, 500, sizeof *numbers, compare);
    }
}

static volatile sig_atomic_t handled;

KEPT void handler(int signal) {
    (signal == SIGALRM ? in_handler : on_other_stack)();
    handled = 1;
}

KEPT void interrupted(void) {
    while (!handled)
        continue;
}

KEPT void await_signal(int number, int flags) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
    handled = 0;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 2000000}, NULL);
    interrupted();
    timer_delete(timer);
}

// Each calls its argument: the first with a frame pointer and no table, and the second with its
// stack pointer saved as OpenSSL saves it.
__attribute__((visibility("hidden"))) extern const char jit_code[], jit_end[];
void assembly(void (*)(void));
#ifdef __x86_64__
__asm__(".section .rodata\n"
        "jit_code: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret; jit_end:\n"
        ".text; .type assembly, @function; assembly: .cfi_startproc\n"
        "mov %rsp, %rax; .cfi_def_cfa_register %rax; sub $200, %rsp; and $-64, %rsp\n"
        "mov %rax, 16(%rsp); .cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8; call *%rdi\n"
        "mov 16(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret\n"
        ".cfi_endproc; .size assembly, . - assembly");
#else
__asm__(".section .rodata; .balign 4\n"
        "jit_code: stp x29, x30, [sp, -48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 48; ret\n"
        "jit_end: .text; .type assembly, %function; assembly: .cfi_startproc; hint 34\n"
        "stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 19, -16\n"
        ".cfi_offset 30, -8; mov x19, sp; .cfi_def_cfa_register 19; sub sp, sp, 192; blr x0\n"
        "mov sp, x19; ldp x19, x30, [sp], 16; .cfi_def_cfa sp, 0; .cfi_restore 19\n"
        ".cfi_restore 30; ret; .cfi_endproc; .size assembly, . - assembly");
#endif

// On arm64, only its frame pointer tells where the frame of a JIT's caller is.
#ifdef __aarch64__
__attribute__((optimize("no-omit-frame-pointer")))
#endif
KEPT void
above_jit(void) {
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *code = mmap(NULL, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, jit_code, (size_t)(jit_end - jit_code));
    __builtin___clear_cache(code, code + 4096);
    ((void (*)(void (*)(void)))code)(below_jit);
    keep(code);
}

KEPT void *thread(void *nothing) {
    in_thread();
    return nothing;
}

KEPT _Noreturn void never_returns(void) {
    work();
    exit(0);
}

// The call is its last instruction, so the return address is the next function's.
__attribute__((aligned(1))) KEPT _Noreturn void ends_in_a_call(void) { never_returns(); }
__attribute__((aligned(1))) KEPT void comes_next(void) { keep(NULL); }

int main(void) {
    through_stubs();
    in_vdso();
    through_the_library();
    with_alloca(1000);
    realigned(1000);
    above_jit();
    assembly(below_assembly);

    pthread_t other;
    pthread_create(&other, NULL, thread, NULL);
    pthread_join(other, NULL);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);

    await_signal(SIGALRM, 0);
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
    await_signal(SIGUSR1, SA_ONSTACK);
    ends_in_a_call();
}
