// These files are only compiled to assembly, from which `cargo xtask offsets` reads the values.

#include <stddef.h>

#define EMIT(name, value) __asm__ volatile("\n@rperf " #name " %c0" : : "i"((long)(value)))
#define OFFSET(name, type, field) EMIT(name, offsetof(type, field))

// The bits that a bit field has in the 32 bits at `offset` of its structure.
#define BITS(type, offset, ...)                                                                    \
    ({                                                                                             \
        static const union {                                                                       \
            type fields;                                                                           \
            unsigned words[sizeof(type) / 4];                                                      \
        } probe = {.fields = {__VA_ARGS__}};                                                       \
        probe.words[(offset) / 4];                                                                 \
    })
