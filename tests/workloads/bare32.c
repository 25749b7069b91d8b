// A 32-bit x86 program that needs no C library: it counts for a while in `hot_loop`.
__attribute__((noipa)) void hot_loop(void) {
    for (volatile int turn = 0; turn < 300000000; turn++)
        continue;
}

__attribute__((noipa)) void caller(void) { hot_loop(); }

void _start(void) {
    caller();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
