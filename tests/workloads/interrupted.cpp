// Throws from a signal handler, through a function that calls nothing, and prints how often.
#include <csignal>
#include <cstdio>

extern "C" __attribute__((noipa)) int load(const int *address) { return *address + 1; }

static void fault(int) { throw 1; }

int main() {
    struct sigaction action = {};
    action.sa_handler = fault;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGSEGV, &action, nullptr);
    int caught = 0;
    for (int turn = 0; turn < 20; turn++) {
        try {
            load(turn % 2 ? nullptr : &turn);
        } catch (int) {
            caught++;
        }
    }
    return printf("%d\n", caught) < 0;
}
