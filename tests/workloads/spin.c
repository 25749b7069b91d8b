// spin SECONDS [NAME]: spends that time in the function that -DHOT names, under the command name
// NAME. Its frame has -DFRAME bytes. It announces its pid first.
#include "work.h"
#include <sys/prctl.h>

#ifndef HOT
#define HOT hot_loop
#endif

#ifndef FRAME
#define FRAME 1
#endif

KEPT void HOT(double seconds) {
    char frame[FRAME];
    burn(seconds);
    keep(frame);
}

KEPT void caller(double seconds) {
    HOT(seconds);
    __asm__ volatile("");
}

#ifndef LIBRARY
int main(int count, char **words) {
    if (count > 2)
        prctl(PR_SET_NAME, words[2]);
    announce(getpid());
    caller(count > 1 ? atof(words[1]) : 1);
    return 0;
}
#endif
