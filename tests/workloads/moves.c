// moves: runs in one function until SIGUSR1, and then in another. It announces its pid first.
#include "work.h"
#include <signal.h>

static volatile sig_atomic_t has_moved;

static void move(int number) { has_moved = number; }

KEPT void earlier(void) {
    while (!has_moved)
        count_to(TURNS);
}

KEPT void later(void) { burn(600); }

int main(void) {
    signal(SIGUSR1, move);
    announce(getpid());
    earlier();
    later();
    return 0;
}
