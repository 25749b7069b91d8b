// Blocks that end in every way, and a program that does what is awkward for a preloaded library.
// Each function called `keeps_` leaves 3 MB in use, and each called `frees_` leaves nothing.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))
#define KEEPS(name, call)                                                                          \
    NAMED static void name(void) { kept = call; }

enum { SIZE = 3000000 };

static void *volatile kept;

KEEPS(keeps_before_main, malloc(SIZE))
KEEPS(keeps_zeroed, calloc(1000, SIZE / 1000))
KEEPS(keeps_aligned, aligned_alloc(64, SIZE))
KEEPS(keeps_in_handler, malloc(SIZE))
KEEPS(keeps_in_parent, malloc(SIZE))
KEEPS(keeps_in_child, malloc(SIZE))
KEEPS(keeps_after_exec, malloc(SIZE))
KEEPS(keeps_grown, realloc(kept, SIZE))
KEEPS(frees_by_growing, malloc(SIZE / 2))
KEEPS(frees_in_other_thread, memalign(64, SIZE))
KEEPS(frees_by_exec, malloc(SIZE))

NAMED static void keeps_posix(void) {
    void *block;
    kept = posix_memalign(&block, 4096, SIZE) ? NULL : block;
}

__attribute__((constructor)) static void before_main(int count) {
    if (count == 1) {
        keeps_before_main();
    }
}

static void on_signal(int number) {
    (void)number;
    keeps_in_handler();
}

static void *release(void *block) {
    free(block);
    return NULL;
}

static void *fork_often(void *unused) {
    for (int round = 0; round < 20; round++) {
        void *volatile block = malloc(600000);
        pid_t child = fork();
        free(block);
        if (child == 0) {
            free(realloc(malloc(700000), 900000));
            _exit(0);
        }
        int status;
        if (waitpid(child, &status, 0) != child || status != 0) {
            abort();
        }
    }
    return unused;
}

// What a program can see of how it was started.
static void describe(const char *way) {
    int variables = 0;
    while (environ[variables]) {
        variables++;
    }
    const char *preload = getenv("LD_PRELOAD");
    printf("%s: %d variables, LD_PRELOAD %s, first descriptor %d\n", way, variables,
           preload ? preload : "unset", open("/dev/null", O_RDONLY | O_CLOEXEC));
    fflush(stdout);
}

// Starts the program again in six ways.
static void start_others(char *own) {
    char *words[] = {own, "spawn", NULL}, *none[] = {"LD_PRELOAD=", NULL}, line[200];
    pid_t child;
    posix_spawn(&child, own, NULL, NULL, words, environ);
    wait(NULL);
    snprintf(line, sizeof line, "%s system", own);
    if (system(line) != 0) {
        abort();
    }
    for (int way = 0; way < 4; way++) {
        if (fork() == 0) {
            frees_by_exec();
            words[1] = "exec";
            way == 0   ? execl(own, own, "execl", NULL)
            : way == 1 ? execle(own, own, "execle", NULL, none)
            : way == 2 ? execvp(own, words)
                       : execve(own, words, none + 1);
            abort();
        }
        wait(NULL);
    }
}

int main(int count, char **words) {
    describe(count > 1 ? words[1] : "first");
    if (count > 1) {
        keeps_after_exec();
        return 0;
    }
    start_others(words[0]);
    errno = EDOM;
    keeps_zeroed();
    keeps_aligned();
    keeps_posix();
    frees_by_growing();
    keeps_grown();
    printf("errno %d, no error of the loader: %d\n", errno, dlerror() == NULL);
    printf("too large: %p\n", malloc((size_t)count << 62));
    fflush(stdout);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);

    keeps_in_parent();
    if (fork() == 0) {
        free(kept);
        keeps_in_child();
        _exit(0);
    }
    wait(NULL);

    pthread_t threads[3];
    frees_in_other_thread();
    for (int index = 0; index < 3; index++) {
        pthread_create(&threads[index], NULL, index ? fork_often : release, kept);
    }
    for (int index = 0; index < 3; index++) {
        pthread_join(threads[index], NULL);
    }

    // A guest has no C++ library.
    printf("has new: %d\n", dlsym(RTLD_DEFAULT, "_Znwm") != NULL);
    void *library = dlopen("libstdc++.so.6", RTLD_NOW);
    if (library) {
        void *(*new)(size_t) = dlsym(library, "_Znwm");
        void (*delete)(void *) = dlsym(library, "_ZdlPv");
        delete (new (SIZE));
        dlclose(library);
    }
    return 7;
}
