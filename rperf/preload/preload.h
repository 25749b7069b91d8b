// The library that `rperf profile --memory` preloads. It stands before some of the C library's and
// the allocator's functions, and passes each call on. It allocates nothing, takes no lock and
// leaves errno alone, so that it is safe wherever those functions are.

#define _GNU_SOURCE
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

// C++'s operators, with and without a size, an alignment and `nothrow`.
#define NEWS(X, op)                                                                                \
    X(op) X(op##RKSt9nothrow_t) X(op##St11align_val_t) X(op##St11align_val_tRKSt9nothrow_t)
#define DELETES(X, op) NEWS(X, op) X(op##m) X(op##mSt11align_val_t)

// The last is only looked for. Programs take its presence to mean jemalloc.
// clang-format off
#define FUNCTIONS(X) \
    X(malloc) X(calloc) X(realloc) X(free) X(posix_memalign) X(aligned_alloc) X(memalign) \
    X(valloc) X(pvalloc) NEWS(X, _Znwm) NEWS(X, _Znam) DELETES(X, _ZdlPv) DELETES(X, _ZdaPv) \
    X(fork) X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) \
    X(sdallocx)
// clang-format on

#define INDEX(name) INDEX_##name,
enum { FUNCTIONS(INDEX) FUNCTION_COUNT };

#pragma GCC visibility push(hidden)

// The definitions that the program would have had without this library.
extern void *next_functions[FUNCTION_COUNT];

// The path by which the library was loaded.
extern const char *own_path;

// Fills in both, unless that has been done.
void find_functions(void);

// Takes the library out of LD_PRELOAD.
void restore_environment(void);

#pragma GCC visibility pop

static inline void *next_function(int index) {
    if (__builtin_expect(!next_functions[index], 0)) {
        find_functions();
    }
    return next_functions[index];
}

#define NEXT(name) ((__typeof__(&name))next_function(INDEX_##name))

// What follows `start` in `text`, if that begins so.
static inline const char *after(const char *text, const char *start) {
    while (*start) {
        if (*text++ != *start++) {
            return NULL;
        }
    }
    return text;
}
