// Samples the bytes that are allocated, and tells the kernel of each sampled block and of its end.

#include "preload.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#pragma weak getpid

// rperf writes both into its copy of the file.
__attribute__((used, section(".data"))) uint64_t rperf_distance = 1;
__attribute__((used, section(".data"))) uint64_t rperf_seed = 1;

// rperf probes these. The kernel emulates a `nop`, which is quicker than stepping over another
// instruction. A null block tells that the table was full.
#define PROBE_SITE(name)                                                                           \
    __asm__(".pushsection .text\n.balign 4\n.type " #name ", %function\n" #name ":\n"              \
            ".cfi_startproc\nnop\nret\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection")
PROBE_SITE(rperf_allocated);
PROBE_SITE(rperf_freed);
__attribute__((visibility("hidden"))) void rperf_allocated(void *block, uint64_t weight);
__attribute__((visibility("hidden"))) void rperf_freed(void *block);

// A thread's bytes are cut into stretches of the distance, and one random byte of each is sampled.
// That has no bias, and less noise than gaps that are drawn one by one.
static __thread struct {
    // The bytes before the next sampled one, and those of its stretch after it.
    uint64_t before, after;
    // Zero until the first is drawn.
    uint64_t random;
    uint64_t allocations;
} thread;

// The sampled blocks are in sets, by the top bits of their hash. A level is touched only when a set
// of the one before is full, so the memory that it takes grows with the blocks.
enum { WAYS = 8, LEVELS = 3, FIRST_BITS = 9, STEP_BITS = 3, FILTER_BITS = 16 };
static void *blocks[((1 << 9) + (1 << 12) + (1 << 15)) * WAYS];

// Never less than the number of sampled blocks whose address leads there. Most calls look no
// further.
static uint8_t filter[1 << FILTER_BITS];

// Blocks that lie near each other share a cache line.
static inline uint8_t *filter_of(void *block) {
    uintptr_t address = (uintptr_t)block;
    return &filter[(address >> 7 ^ address >> (7 + FILTER_BITS)) % (1 << FILTER_BITS)];
}

// A count that has reached its limit stays there.
static void change_filter(void *block, int change) {
    uint8_t *count = filter_of(block), old;
    do {
        old = __atomic_load_n(count, __ATOMIC_RELAXED);
    } while (old < UINT8_MAX && !__sync_bool_compare_and_swap(count, old, old + change));
}

static inline uint64_t hash_of(void *block) { return (uintptr_t)block * 0x9E3779B97F4A7C15; }

// The bits of the last level that has had a block.
static int deepest;

// Replaces `old` by `new` in one of the sets of `block`, and says whether it could.
static int replace(void *block, void *old, void *new) {
    void **level = blocks;
    for (int bits = FIRST_BITS; bits < FIRST_BITS + LEVELS * STEP_BITS; bits += STEP_BITS) {
        if (old && bits > __atomic_load_n(&deepest, __ATOMIC_RELAXED)) {
            break;
        }
        for (int seen; (seen = __atomic_load_n(&deepest, __ATOMIC_RELAXED)) < bits;) {
            __sync_bool_compare_and_swap(&deepest, seen, bits);
        }
        void **set = level + (hash_of(block) >> (64 - bits)) * WAYS;
        for (int way = 0; way < WAYS; way++) {
            if (__atomic_load_n(&set[way], __ATOMIC_RELAXED) == old &&
                __sync_bool_compare_and_swap(&set[way], old, new)) {
                return 1;
            }
        }
        level += WAYS << bits;
    }
    return 0;
}

static __attribute__((noinline)) void end_sample(void *block) {
    if (block && replace(block, block, NULL)) {
        change_filter(block, -1);
        rperf_freed(block);
    }
}

// Call it while the block is still the caller's. Afterwards another thread may have its address.
static inline void forget(void *block) {
    if (__builtin_expect(__atomic_load_n(filter_of(block), __ATOMIC_RELAXED), 0)) {
        end_sample(block);
    }
}

// SplitMix64.
static uint64_t next_random(uint64_t *state) {
    uint64_t word = __sync_add_and_fetch(state, 0x9E3779B97F4A7C15);
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
    word = (word ^ word >> 27) * 0x94D049BB133111EB;
    return word ^ word >> 31;
}

// Draws the sampled byte of the next stretch, and gives the bytes of that stretch before it.
static uint64_t draw(void) {
    uint64_t before = next_random(&thread.random) % rperf_distance;
    thread.after = rperf_distance - 1 - before;
    return before;
}

// The bytes that a small block stands for, which are none unless it is sampled.
static uint64_t weigh(uint64_t size) {
    if (!thread.random) {
        thread.random = next_random(&rperf_seed) | 1;
        thread.before = draw();
    }
    uint64_t weight = 0, before = thread.before;
    for (; before < size; weight += rperf_distance) {
        before += thread.after + 1;
        before += draw();
    }
    thread.before = before - size;
    return weight;
}

static __attribute__((noinline)) void sample(void *block, uint64_t size) {
    uint64_t weight = size >= rperf_distance ? size : weigh(size);
    if (!weight) {
        return;
    }
    change_filter(block, 1);
    if (!replace(block, NULL, block)) {
        change_filter(block, -1);
        block = NULL;
    }
    rperf_allocated(block, weight);
}

// `allocations` is the thread's number from before the call. If that has changed, the allocator has
// passed the call on to another function here, which has counted it. Unlike a flag, that needs no
// undoing when `new` throws.
static inline void *counted(void *block, uint64_t size, uint64_t allocations) {
    if (thread.allocations++ != allocations || !block) {
        return block;
    }
    // An earlier block may have been freed by a function that only its allocator has.
    forget(block);
    uint64_t before = thread.before;
    if (__builtin_expect(size <= before && size < rperf_distance, 1)) {
        thread.before = before - size;
    } else {
        sample(block, size);
    }
    return block;
}

#define ALLOCATOR(name, size, parameters, arguments)                                               \
    EXPORTED void *name parameters {                                                               \
        uint64_t allocations = thread.allocations;                                                 \
        return counted(NEXT(name) arguments, size, allocations);                                   \
    }

ALLOCATOR(calloc, (count * size), (size_t count, size_t size), (count, size))
ALLOCATOR(aligned_alloc, size, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(memalign, size, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(valloc, size, (size_t size), (size))
ALLOCATOR(pvalloc, size, (size_t size), (size))
ALLOCATOR(realloc, size, (void *block, size_t size), ((forget(block), block), size))

// Below this size, `malloc` need not see its block again. It is zero until the allocator is known
// to pass that call on to no other function here, and to have no other way to free a block.
static uint64_t quick_limit;

static __attribute__((noinline)) void *slow_malloc(size_t size) {
    uint64_t allocations = thread.allocations;
    void *block = NEXT(malloc)(size);
    if (!quick_limit && thread.allocations == allocations && !next_functions[INDEX_sdallocx]) {
        quick_limit = rperf_distance;
    }
    return counted(block, size, allocations);
}

EXPORTED void *malloc(size_t size) {
    uint64_t before = thread.before;
    if (__builtin_expect(size > before || size >= quick_limit, 0)) {
        return slow_malloc(size);
    }
    thread.before = before - size;
    thread.allocations++;
    return ((void *(*)(size_t))next_functions[INDEX_malloc])(size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    uint64_t allocations = thread.allocations;
    int error = NEXT(posix_memalign)(block, alignment, size);
    counted(error ? NULL : *block, size, allocations);
    return error;
}

static __attribute__((noinline)) void slow_free(void *block) {
    forget(block);
    NEXT(free)(block);
}

// With no call before its last, it needs no frame.
EXPORTED void free(void *block) {
    void (*next)(void *) = next_functions[INDEX_free];
    (next && !__atomic_load_n(filter_of(block), __ATOMIC_RELAXED) ? next : slow_free)(block);
}

// An operator has up to two more arguments, which are passed on in their registers.
#define NEW(name) ALLOCATOR(name, size, (size_t size, size_t b, size_t c), (size, b, c))
#define DELETE(name)                                                                               \
    EXPORTED void name(void *block, size_t b, size_t c) {                                          \
        forget(block);                                                                             \
        NEXT(name)(block, b, c);                                                                   \
    }

NEWS(NEW, _Znwm)
NEWS(NEW, _Znam)
DELETES(DELETE, _ZdlPv)
DELETES(DELETE, _ZdaPv)

// Else workers that do the same would all sample the same bytes.
EXPORTED pid_t fork(void) {
    uint64_t seed = next_random(&rperf_seed);
    pid_t child = NEXT(fork)();
    if (child == 0) {
        rperf_seed = seed;
        thread.random = thread.before = 0;
    }
    return child;
}

// AddressSanitizer ends a program in which any library comes before its own.
EXPORTED const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

__attribute__((constructor)) static void start(void) {
    find_functions();
    // A Go program may have a loader and no C library.
    if (own_path && getpid) {
        rperf_seed ^= (uint64_t)getpid() << 32;
        restore_environment();
    }
}
