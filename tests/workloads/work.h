// What the workloads share. They spend CPU time, not wall time, so other load changes no answer.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// Keeps a function whole and under its own name.
#define KEPT __attribute__((noipa))

// How far `burn` counts between looks at the clock.
#ifndef TURNS
#define TURNS 1000000
#endif

static inline double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double wall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Makes a value needed at this point, so that a call before it is not the last thing done.
static inline __attribute__((always_inline)) void keep(const void *value) {
    __asm__ volatile("" : : "r"(value) : "memory");
}

// Inlined, so that the time is the caller's own.
static inline __attribute__((always_inline)) void count_to(long limit) {
    for (long turn = 0; turn < limit; turn++)
        __asm__ volatile("");
}

static inline __attribute__((always_inline)) void burn(double seconds) {
    double end = cpu_seconds() + seconds;
    do
        count_to(TURNS);
    while (cpu_seconds() < end);
}

// Tells the test that the workload has come this far.
static inline void announce(long number) {
    printf("%ld\n", number);
    fflush(stdout);
}

// Waits until the process's other threads have used no CPU time for a while.
static inline void await_sleepers(void) {
    for (double before = -2, others = -1; others - before > 2e-5;) {
        struct timespec all;
        usleep(50000);
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all);
        before = others;
        others = (double)all.tv_sec + (double)all.tv_nsec * 1e-9 - cpu_seconds();
    }
}

// Waits for the test's next line.
static inline void await_line(void) {
    char byte = 0;
    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
        continue;
}
