// Finds the functions that this library stands before. dlsym would allocate, would change what
// dlerror tells, and is not in every program.

#include "preload.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

// A Go program may have a loader and no C library.
#pragma weak dl_iterate_phdr
#pragma weak getauxval
#pragma weak mprotect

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

struct search {
    struct dl_phdr_info own;
    int is_past_own;
};

static const Elf64_Phdr *segment(const struct dl_phdr_info *info, uint32_t type) {
    for (int index = 0; index < info->dlpi_phnum; index++) {
        if (info->dlpi_phdr[index].p_type == type) {
            return &info->dlpi_phdr[index];
        }
    }
    return NULL;
}

static void *table(const struct dl_phdr_info *info, int64_t tag) {
    const Elf64_Phdr *dynamic = segment(info, PT_DYNAMIC);
    const Elf64_Dyn *entry = dynamic ? (void *)(info->dlpi_addr + dynamic->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            // glibc has added the base to most of them, and musl has not.
            uintptr_t address = entry->d_un.d_ptr;
            return (void *)(address < info->dlpi_addr ? address + info->dlpi_addr : address);
        }
    }
    return NULL;
}

static struct object object_of(const struct dl_phdr_info *info) {
    return (struct object){info->dlpi_addr,        table(info, DT_SYMTAB),   table(info, DT_STRTAB),
                           table(info, DT_VERSYM), table(info, DT_GNU_HASH), table(info, DT_HASH)};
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

static int visit(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct search *search = argument;
    struct object object = object_of(info);
    if (!search->is_past_own) {
        const Elf64_Phdr *dynamic = segment(info, PT_DYNAMIC);
        search->is_past_own = dynamic && info->dlpi_addr + dynamic->p_vaddr == (uintptr_t)_DYNAMIC;
        search->own.dlpi_addr = info->dlpi_addr;
        search->own.dlpi_name = info->dlpi_name;
        search->own.dlpi_phdr = info->dlpi_phdr;
        search->own.dlpi_phnum = info->dlpi_phnum;
        return 0;
    }
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        Elf64_Sym *symbol = next_functions[index] ? NULL : definition(&object, NAMES[index]);
        if (symbol) {
            void *address = (void *)(object.base + symbol->st_value);
            int is_selector = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
            next_functions[index] = is_selector ? ((void *(*)(uint64_t))address)(0) : address;
        }
    }
    return 0;
}

// Withdraws each function that the program lacks. A C++ plug-in of a C program then gets the
// operators of its own libraries. The loader passes over a symbol whose value is zero.
static void withdraw_unmatched(const struct dl_phdr_info *own) {
    struct object object = object_of(own);
    uintptr_t start = (uintptr_t)object.symbols & -getauxval(AT_PAGESZ);
    // The names follow the symbols, in a segment that is only readable.
    size_t length = (uintptr_t)object.names - start;
    if (mprotect((void *)start, length, PROT_READ | PROT_WRITE) != 0) {
        return;
    }
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        if (!next_functions[index] && index != INDEX_sdallocx) {
            definition(&object, NAMES[index])->st_value = 0;
        }
    }
    mprotect((void *)start, length, PROT_READ);
}

// The loader allocates before it opens another library, and the C library before it starts a
// thread. So this first runs alone, and sees only the libraries that are never unloaded.
void find_functions(void) {
    if (own_path || !dl_iterate_phdr) {
        return;
    }
    struct search search;
    search.is_past_own = 0;
    dl_iterate_phdr(visit, &search);
    own_path = search.own.dlpi_name;
    withdraw_unmatched(&search.own);
}
