// forks: has a child, and announces its pid. Once it has read a line it starts 50 more, one after
// another. Each child calls `served` twice.
#include "work.h"
#include <sys/wait.h>

KEPT void served(void) { keep(NULL); }

static void start_child(int gate) {
    char byte;
    if (fork() != 0)
        return;
    if (gate >= 0 && read(gate, &byte, 1) != 1)
        abort();
    served();
    served();
    _exit(0);
}

int main(void) {
    int gate[2];
    if (pipe(gate) != 0)
        return 1;
    start_child(gate[0]);
    announce(getpid());
    await_line();
    if (write(gate[1], "", 1) != 1)
        return 1;
    for (int turn = 0; wait(NULL) > 0 && turn < 50; turn++)
        start_child(-1);
    return 0;
}
