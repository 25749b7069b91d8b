// `leak` keeps 40 MB, `churn` allocates and frees 600 MB, and `spike` holds 120 MB for a moment.
// With an argument it announces itself, and waits for a line before and after its work.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAMED __attribute__((noipa))

static void *volatile kept;

NAMED static void leak(void) { kept = memset(malloc(20000), 1, 20000); }

NAMED static void churn(void) {
    kept = malloc(100000);
    free(kept);
}

NAMED static void spike(void) {
    void *volatile blocks[80];
    for (int index = 0; index < 80; index++) {
        blocks[index] = memset(malloc(1500000), 1, 1500000);
    }
    for (int index = 0; index < 80; index++) {
        free(blocks[index]);
    }
}

static void await_line(int is_wanted) {
    if (is_wanted) {
        getchar();
    }
}

int main(int count, char **words) {
    (void)words;
    fprintf(stderr, "%d\n", getpid());
    await_line(count > 1);
    spike();
    for (int round = 0; round < 6000; round++) {
        if (round % 3 == 0) {
            leak();
        }
        churn();
    }
    fputs("done\n", stderr);
    await_line(count > 1);
}
