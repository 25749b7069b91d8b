// shares SECONDS [FACTOR]: spends 60, 30 and 10% of that time in three functions. The second takes
// FACTOR times its share.
#include "work.h"

KEPT void sixty(double seconds) { burn(seconds * 0.6); }
KEPT void thirty(double seconds) { burn(seconds * 0.3); }
KEPT void ten(double seconds) { burn(seconds * 0.1); }

int main(int count, char **words) {
    double seconds = count > 1 ? atof(words[1]) : 1;
    sixty(seconds);
    thirty(seconds * (count > 2 ? atof(words[2]) : 1));
    ten(seconds);
    return 0;
}
