// family: has a second thread and a child, and announces the thread's id. Once it has read a line
// it starts another child, and each of the four spends 0.2 s in a function of its own.
#include "work.h"
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>

KEPT void in_main_thread(void) { burn(0.2); }
KEPT void in_second_thread(void) { burn(0.2); }
KEPT void in_early_child(void) { burn(0.2); }
KEPT void in_late_child(void) { burn(0.2); }

// Closing its writing end lets the others start.
static int gate[2];

static void pass_gate(void) {
    char byte;
    if (read(gate[0], &byte, 1) != 0)
        abort();
}

static void *second_thread(void *unused) {
    announce(syscall(SYS_gettid));
    pass_gate();
    in_second_thread();
    return unused;
}

int main(void) {
    pthread_t thread;
    if (pipe(gate) != 0)
        return 1;
    if (fork() == 0) {
        close(gate[1]);
        pass_gate();
        in_early_child();
        return 0;
    }
    pthread_create(&thread, NULL, second_thread, NULL);
    await_line();
    close(gate[1]);
    if (fork() == 0) {
        in_late_child();
        return 0;
    }
    in_main_thread();
    pthread_join(thread, NULL);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
