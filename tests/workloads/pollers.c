// pollers: two threads wait in one function. One sleeps throughout, and the other wakes every 50
// ms. It announces its pid once the first is asleep.
#include "work.h"
#include <pthread.h>
#include <sys/epoll.h>

KEPT void *poll_for(void *milliseconds) {
    struct epoll_event event;
    for (int nothing = epoll_create1(0);;)
        epoll_wait(nothing, &event, 1, (int)(long)milliseconds);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, poll_for, (void *)-1L);
    usleep(100000);
    announce(getpid());
    poll_for((void *)50L);
    return 0;
}
