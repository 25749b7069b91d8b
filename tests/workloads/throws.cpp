// Calls a function 100 times, which throws at every other. It announces how many it has caught.
#include "work.h"

namespace risky {
KEPT int attempt(int turn) {
    if (turn % 2 == 0)
        throw turn;
    return turn;
}
} // namespace risky

int main() {
    int caught = 0;
    for (int turn = 0; turn < 100; turn++) {
        try {
            risky::attempt(turn);
        } catch (int) {
            caught++;
        }
    }
    announce(caught);
}
