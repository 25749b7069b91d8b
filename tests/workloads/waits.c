// waits MODE: waits in known places.
//   kinds  a thread waits in each way for ever, while the first ticks; it announces its pid
//   tail   one request in ten is slow; it announces the nanoseconds of all that took over 50 ms
#define _GNU_SOURCE
#include "work.h"
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, unheld = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
int asks[2], answers[2], sockets[2];
char byte;

#define WAITER(name, statement)                                                                    \
    KEPT void *name(void *unused) {                                                                \
        keep((void *)(long)(statement));                                                           \
        return unused;                                                                             \
    }

WAITER(on_lock, pthread_mutex_lock(&held))
WAITER(on_condition, pthread_mutex_lock(&unheld) + pthread_cond_wait(&never, &unheld))
WAITER(on_sleep, sleep(1000))
WAITER(on_network, read(sockets[0], &byte, 1))
WAITER(on_pipe, read(asks[0], &byte, 1))
WAITER(on_poll, poll(NULL, 0, -1))
WAITER(on_child, wait(NULL))
WAITER(tick, usleep(5000))

KEPT void reply(void) { keep((void *)write(answers[1], &byte, 1)); }

KEPT void *backend(void *unused) {
    pthread_setname_np(pthread_self(), "backend");
    while (read(asks[0], &byte, 1) == 1) {
        usleep(30000);
        reply();
    }
    return unused;
}

WAITER(ask_backend, write(asks[1], &byte, 1) + read(answers[0], &byte, 1))

KEPT void render(void) { burn(0.03); }

KEPT void between(void) {
    burn(0.002);
    usleep(2000);
    keep(NULL);
}

KEPT void quick(void) {
    usleep(100);
    keep(NULL);
}

KEPT void request(int is_slow) {
    if (is_slow) {
        ask_backend(NULL);
        render();
    } else {
        quick();
    }
    keep(NULL);
}

int main(int count, char **words) {
    pthread_t thread;
    if (count < 2 || pipe(asks) || pipe(answers) || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return 1;
    if (!strcmp(words[1], "tail")) {
        pthread_create(&thread, NULL, backend, NULL);
        double slow = 0;
        for (int turn = 1; turn <= 100; turn++) {
            double start = wall_seconds();
            request(turn % 10 == 0);
            // A quick one is slow too, if it has to wait for a CPU.
            double taken = wall_seconds() - start;
            slow += taken > 0.05 ? taken : 0;
            between();
        }
        announce((long)(slow * 1e9));
        return 0;
    }
    if (fork() == 0) {
        close(answers[1]);
        return (int)read(answers[0], &byte, 1);
    }
    pthread_mutex_lock(&held);
    void *(*all[])(void *) = {on_lock, on_condition, on_sleep, on_network,
                              on_pipe, on_poll,      on_child};
    for (size_t index = 0; index < sizeof all / sizeof *all; index++)
        pthread_create(&thread, NULL, all[index], NULL);
    await_sleepers();
    announce(getpid());
    for (;;)
        tick(NULL);
}
