// Finds the functions that this library stands before. It calls no other library for that: dlsym
// would allocate and change what dlerror tells, and a sanitizer's own versions may not be ready
// yet.

#include "preload.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// The loader's list for debuggers, as glibc and as musl export it.
#pragma weak _r_debug
extern struct r_debug *_dl_debug_addr __attribute__((weak));

#define NAME(name) #name,
static const char *const NAMES[] = {FUNCTIONS(NAME)};

// The bit of a symbol's version which says that it is not the default.
enum { OLD_VERSION = 0x8000 };

void *next_functions[FUNCTION_COUNT];
const char *own_path;

struct object {
    uintptr_t base;
    Elf64_Sym *symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *hash;
};

static void *table(const struct link_map *map, int64_t tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            // glibc has added the base to most of them, and musl has not.
            uintptr_t address = entry->d_un.d_ptr;
            return (void *)(address < map->l_addr ? address + map->l_addr : address);
        }
    }
    return NULL;
}

static struct object object_of(const struct link_map *map) {
    return (struct object){map->l_addr,           table(map, DT_SYMTAB),   table(map, DT_STRTAB),
                           table(map, DT_VERSYM), table(map, DT_GNU_HASH), table(map, DT_HASH)};
}

// Sets the range of the symbols that may be called `name`.
static void candidates(const struct object *object, const char *name, uint32_t range[2]) {
    range[0] = range[1] = 0;
    if (!object->gnu_hash) {
        range[1] = object->hash ? object->hash[1] : 0;
        return;
    }
    uint32_t hash = 5381;
    while (*name) {
        hash = hash * 33 + (unsigned char)*name++;
    }
    uint32_t count = object->gnu_hash[0], first = object->gnu_hash[1];
    const uint32_t *buckets = object->gnu_hash + 4 + 2 * object->gnu_hash[2];
    if (count && buckets[hash % count]) {
        range[0] = range[1] = buckets[hash % count];
        // The low bit ends a chain.
        while (!(buckets[count + range[1]++ - first] & 1)) {
        }
    }
}

static Elf64_Sym *definition(const struct object *object, const char *name) {
    Elf64_Sym *found = NULL;
    uint32_t range[2];
    candidates(object, name, range);
    for (uint32_t index = range[0]; index < range[1]; index++) {
        Elf64_Sym *symbol = &object->symbols[index];
        const char *rest = after(object->names + symbol->st_name, name);
        int is_old = object->versions && object->versions[index] & OLD_VERSION;
        if (rest && !*rest && symbol->st_shndx != SHN_UNDEF && symbol->st_value &&
            !(is_old && found)) {
            found = symbol;
        }
    }
    return found;
}

static void take_functions(const struct object *object) {
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        Elf64_Sym *symbol = next_functions[index] ? NULL : definition(object, NAMES[index]);
        if (symbol) {
            void *address = (void *)(object->base + symbol->st_value);
            int is_selector = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
            next_functions[index] = is_selector ? ((void *(*)(uint64_t))address)(0) : address;
        }
    }
}

static long protect(uintptr_t start, size_t length, long access) {
#ifdef __aarch64__
    register long result __asm__("x0") = start, x1 __asm__("x1") = length,
                         x2 __asm__("x2") = access;
    register long number __asm__("x8") = SYS_mprotect;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(x1), "r"(x2), "r"(number) : "memory");
#else
    long result = SYS_mprotect;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(start), "S"(length), "d"(access)
                     : "rcx", "r11", "memory");
#endif
    return result;
}

// Withdraws each function that the program lacks. A C++ plug-in of a C program then gets the
// operators of its own libraries. The loader passes over a symbol whose value is zero.
static void withdraw_unmatched(const struct object *own) {
    // The names follow the symbols, in the first segment, which is only readable.
    size_t length = (uintptr_t)own->names - own->base;
    if (protect(own->base, length, PROT_READ | PROT_WRITE) != 0) {
        return;
    }
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        if (!next_functions[index] && index != INDEX_sdallocx) {
            definition(own, NAMES[index])->st_value = 0;
        }
    }
    protect(own->base, length, PROT_READ);
}

// The loader allocates before it opens another library, and the C library before it starts a
// thread. So this first runs alone, and sees only the libraries that are never unloaded.
void find_functions(void) {
    struct r_debug *list = &_dl_debug_addr ? _dl_debug_addr : &_r_debug;
    struct link_map *own = list && !own_path ? list->r_map : NULL;
    while (own && own->l_ld != _DYNAMIC) {
        own = own->l_next;
    }
    if (!own) {
        return;
    }
    for (struct link_map *later = own->l_next; later; later = later->l_next) {
        struct object object = object_of(later);
        take_functions(&object);
    }
    own_path = own->l_name;
    struct object object = object_of(own);
    withdraw_unmatched(&object);
}
