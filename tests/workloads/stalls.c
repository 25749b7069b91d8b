// stalls SECONDS [sleep]: serves short requests, and halfway through stalls once for 20 ms.
#define TURNS 10000
#include "work.h"
#include <poll.h>

KEPT static void rebuild_index(void) { burn(0.02); }

KEPT static void flush_log(void) {
    usleep(20000);
    keep(NULL);
}

KEPT static void parse(void) { burn(0.0002); }

KEPT static void handle(void (*stall)(void)) {
    parse();
    if (stall)
        stall();
    burn(0.0001);
}

int main(int count, char **words) {
    double seconds = atof(words[1]), start = wall_seconds();
    void (*stall)(void) = count > 2 ? flush_log : rebuild_index;
    announce(getpid());
    while (wall_seconds() < start + seconds) {
        poll(NULL, 0, 2);
        int is_due = wall_seconds() > start + seconds / 2;
        handle(is_due ? stall : NULL);
        stall = is_due ? NULL : stall;
    }
}
