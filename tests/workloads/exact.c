// exact COUNT: announces the address of a variable and waits for a line. Then it writes to the
// variable and calls `getppid` COUNT times each, and writes COUNT times 1 byte and once 2 to a null
// device.
#include "work.h"
#include <fcntl.h>
#include <sys/syscall.h>

static volatile int watched;

int main(int count, char **words) {
    int null = open("/dev/null", O_WRONLY), turns = count > 1 ? atoi(words[1]) : 1;
    announce((long)&watched);
    await_line();
    for (int turn = 0; turn < turns; turn++) {
        watched = turn;
        syscall(SYS_getppid);
        if (write(null, "x", 1) != 1)
            return 1;
    }
    return write(null, "xx", 2) != 2;
}
