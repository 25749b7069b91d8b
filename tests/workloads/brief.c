// brief COUNT: runs that many processes of itself, one after another, each for about 0.5 ms.
#include "work.h"
#include <sys/wait.h>

KEPT void brief_work(void) {
    while (cpu_seconds() < 0.0005)
        count_to(20000);
}

int main(int count, char **words) {
    if (count < 2) {
        brief_work();
        return 0;
    }
    for (int left = atoi(words[1]); left > 0; left--) {
        if (vfork() == 0) {
            execl(words[0], words[0], NULL);
            _exit(1);
        }
        wait(NULL);
    }
    return 0;
}
