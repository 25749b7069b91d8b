// wakes SECONDS: spends that time in a function after each line that it reads, and then announces.
#include "work.h"

KEPT void woken(double seconds) { burn(seconds); }

int main(int count, char **words) {
    for (int letter; count > 1 && (letter = getchar()) != EOF;) {
        if (letter == '\n') {
            woken(atof(words[1]));
            announce(0);
        }
    }
    return 0;
}
