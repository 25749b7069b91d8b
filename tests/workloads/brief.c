// brief COUNT SECONDS: runs that many processes of itself, one after another, each for that time.
#include "work.h"
#include <sys/wait.h>

KEPT void brief_work(double seconds) {
    while (cpu_seconds() < seconds)
        count_to(20000);
}

int main(int count, char **words) {
    if (count < 3) {
        brief_work(atof(words[1]));
        return 0;
    }
    for (int left = atoi(words[1]); left > 0; left--) {
        if (vfork() == 0) {
            execl(words[0], words[0], words[2], NULL);
            _exit(1);
        }
        wait(NULL);
    }
    return 0;
}
