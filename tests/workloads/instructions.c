// Needs no C library. It announces 1, reads a byte or the end of its input, and then runs exactly
// 300 million instructions in `known_loop`.
#include <sys/syscall.h>

static void call(long number, long first, const void *second, long third) {
#if defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x2 __asm__("x2") = third;
    register const void *x1 __asm__("x1") = second;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#else
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
#endif
}

__attribute__((noipa)) void known_loop(long turns) {
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#endif
}

void _start(void) {
    static char byte;
    call(SYS_write, 1, "1\n", 2);
    call(SYS_read, 0, &byte, 1);
    known_loop(150000000);
    call(SYS_exit, 0, 0, 0);
}
