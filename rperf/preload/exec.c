// Keeps the library out of the program's environment, and puts it into that of each program that it
// starts. That is done only while the library can be opened, so nothing changes once rperf has
// gone.

#include "preload.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#pragma weak __errno_location
#pragma weak access
#pragma weak close
#pragma weak environ
#pragma weak open
#pragma weak read
extern char __libc_single_threaded __attribute__((weak));

static const char KEY[] = "LD_PRELOAD=";

// The copies are on the stack, since the caller may be the child of a vfork. A larger environment
// is passed on as it is.
enum { MOST_VARIABLES = 2048, LONGEST_VALUE = 4096 };

static char *append(char *end, const char *text) {
    while ((*end = *text++)) {
        end++;
    }
    return end;
}

static size_t length_of(const char *text) {
    const char *end = text;
    while (*end) {
        end++;
    }
    return (size_t)(end - text);
}

void restore_environment(void) {
    for (char **entry = environ; entry && *entry; entry++) {
        const char *value = after(*entry, KEY);
        const char *rest = value ? after(value, own_path) : NULL;
        if (rest && *rest == ':') {
            append((char *)value, rest + 1);
            return;
        }
        if (rest && !*rest) {
            while ((entry[0] = entry[1])) {
                entry++;
            }
            return;
        }
    }
}

// Whether `program`, which may be null, can load the library. The loader would print its failure.
static int can_load(const char *program) {
    int error = errno, can = access(own_path, R_OK) == 0;
    int file = can && program ? open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    if (file >= 0) {
        char start[EI_CLASS + 1];
        can = read(file, start, sizeof start) != sizeof start || !after(start, ELFMAG) ||
              start[EI_CLASS] == ELFCLASS64;
        close(file);
    }
    errno = error;
    return can;
}

struct plan {
    // The variables and the bytes of the copy, which has no variables if none is to be made.
    size_t variables, bytes;
    // The index that LD_PRELOAD has or is to have, and its value so far.
    size_t index;
    const char *value;
};

static struct plan plan_for(const char *program, char *const *variables) {
    struct plan plan = {0, 1, 0, NULL};
    size_t count = 0;
    for (; variables && variables[count]; count++) {
        // ldd would list the library.
        if (after(variables[count], "LD_TRACE_LOADED_OBJECTS=")) {
            return plan;
        }
        if (after(variables[count], KEY)) {
            plan.index = count;
            plan.value = after(variables[count], KEY);
        }
    }
    size_t length = plan.value ? length_of(plan.value) : 0;
    int has_it = plan.value && after(plan.value, own_path);
    if (!has_it && count <= MOST_VARIABLES && length <= LONGEST_VALUE && can_load(program)) {
        plan.index = plan.value ? plan.index : count++;
        plan.variables = count;
        plan.bytes = sizeof KEY + length_of(own_path) + 1 + length;
    }
    return plan;
}

static char **follow(struct plan plan, char *const *variables, char **copy, char *entry) {
    if (!plan.variables) {
        return (char **)variables;
    }
    char *end = append(append(entry, KEY), own_path);
    if (plan.value) {
        append(append(end, ":"), plan.value);
    }
    for (size_t index = 0; index < plan.variables; index++) {
        copy[index] = index == plan.index ? entry : variables[index];
    }
    copy[plan.variables] = NULL;
    return copy;
}

// Declares `extended`, which is `given` with the library.
#define EXTEND(program, given)                                                                     \
    find_functions();                                                                              \
    struct plan plan = plan_for(program, given);                                                   \
    char *copy[plan.variables + 1], entry[plan.bytes];                                             \
    char **extended = follow(plan, given, copy, entry)

static int run(const char *path, char *const *arguments, char *const *variables) {
    EXTEND(path, variables);
    return NEXT(execve)(path, arguments, extended);
}

// The name, if it is a path and so is not searched for.
static const char *as_path(const char *name) {
    for (const char *letter = name; *letter; letter++) {
        if (*letter == '/') {
            return name;
        }
    }
    return NULL;
}

static int search_and_run(const char *name, char *const *arguments, char *const *variables) {
    EXTEND(as_path(name), variables);
    return NEXT(execvpe)(name, arguments, extended);
}

EXPORTED int execve(const char *path, char *const arguments[], char *const variables[]) {
    return run(path, arguments, variables);
}

EXPORTED int execv(const char *path, char *const arguments[]) {
    return run(path, arguments, environ);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const variables[]) {
    return search_and_run(name, arguments, variables);
}

EXPORTED int execvp(const char *name, char *const arguments[]) {
    return search_and_run(name, arguments, environ);
}

EXPORTED int fexecve(int file, char *const arguments[], char *const variables[]) {
    EXTEND(NULL, variables);
    return NEXT(fexecve)(file, arguments, extended);
}

#define WITH_LIST(name, start, variables)                                                          \
    EXPORTED int name(const char *program, const char *first, ...) {                               \
        va_list list;                                                                              \
        size_t count = 1;                                                                          \
        va_start(list, first);                                                                     \
        while (va_arg(list, char *)) {                                                             \
            count++;                                                                               \
        }                                                                                          \
        va_end(list);                                                                              \
        char *arguments[count + 1];                                                                \
        arguments[0] = (char *)first;                                                              \
        va_start(list, first);                                                                     \
        for (size_t index = 1; index <= count; index++) {                                          \
            arguments[index] = va_arg(list, char *);                                               \
        }                                                                                          \
        char *const *own = variables;                                                              \
        va_end(list);                                                                              \
        return start(program, arguments, own);                                                     \
    }

WITH_LIST(execl, run, environ)
WITH_LIST(execlp, search_and_run, environ)
WITH_LIST(execle, run, va_arg(list, char **))

#define SPAWNER(name)                                                                              \
    EXPORTED int name(                                                                             \
        pid_t *child, const char *program, const posix_spawn_file_actions_t *actions,              \
        const posix_spawnattr_t *attributes, char *const arguments[], char *const variables[]) {   \
        EXTEND(as_path(program), variables);                                                       \
        return NEXT(name)(child, program, actions, attributes, arguments, extended);               \
    }

SPAWNER(posix_spawn)
SPAWNER(posix_spawnp)

// These take `environ` itself, which can be changed for their time only if no other thread sees it.
#define WITH_SHELL(type, name, parameters, arguments)                                              \
    EXPORTED type name parameters {                                                                \
        if (!&__libc_single_threaded || !__libc_single_threaded) {                                 \
            return NEXT(name) arguments;                                                           \
        }                                                                                          \
        char **own = environ;                                                                      \
        EXTEND(NULL, own);                                                                         \
        environ = extended;                                                                        \
        type result = NEXT(name) arguments;                                                        \
        environ = own;                                                                             \
        return result;                                                                             \
    }

WITH_SHELL(int, system, (const char *line), (line))
WITH_SHELL(FILE *, popen, (const char *line, const char *mode), (line, mode))
