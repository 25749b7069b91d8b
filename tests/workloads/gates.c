// gates: on x86-64, calls `getpid` 7 times by the 32-bit gate, where it has the number that
// `writev` has at the usual one.
int main(void) {
#ifdef __x86_64__
    for (int turn = 0; turn < 7; turn++) {
        long number = 20;
        __asm__ volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
    }
#endif
    return 0;
}
