// small FUNCTION CALLS: calls one of these functions that often, and prints the nanoseconds of a
// call. It fails if a result is wrong.
#include "work.h"
#include <string.h>

extern char __executable_start, __etext;

// On x86-64 it starts with a `push`.
KEPT long pushes(long number) {
#ifdef __x86_64__
    __asm__ volatile("" : : : "rbx");
#endif
    return number + 1;
}

// It has no instruction that the kernel emulates.
KEPT long adds(long number) { return number + 1; }

// It starts with a test and a branch, as `free` does.
KEPT long checks(long number) {
    if (number < 0)
        __asm__ volatile("nop");
    return number + 1;
}

// It is right only if it sees its true return address.
KEPT long looks_back(long number) {
    char *caller = __builtin_return_address(0);
    return number + (caller > &__executable_start && caller < &__etext);
}

static volatile int is_released;

KEPT long stays(long number) {
    while (!is_released)
        continue;
    return number + 1;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **words) {
    const char *names[] = {"pushes", "adds", "checks", "looks_back", "stays"};
    long (*functions[])(long) = {pushes, adds, checks, looks_back, stays};
    for (int index = 0; count > 2 && index < 5; index++) {
        if (strcmp(words[1], names[index]) != 0)
            continue;
        long calls = atol(words[2]), result = 0;
        double start = now();
        for (long call = 0; call < calls; call++)
            result = functions[index](result);
        printf("%f\n", (now() - start) / (double)calls);
        return result != calls;
    }
    return 2;
}
