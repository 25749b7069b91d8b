// The same as grows.c, by `new` and the standard library's containers.

#include <iostream>
#include <memory>
#include <unistd.h>
#include <vector>

#define NAMED extern "C" __attribute__((noipa))

static void *volatile kept;

NAMED void leak() { kept = new std::vector<char>(20000, 1); }

NAMED void churn() {
    struct alignas(256) Aligned {
        char bytes[100096];
    };
    kept = std::unique_ptr<Aligned>(new Aligned).get();
}

NAMED void spike() {
    std::vector<std::vector<char>> blocks;
    for (int index = 0; index < 80; index++) {
        blocks.emplace_back(1500000, 1);
    }
}

int main(int count, char **) {
    std::cerr << std::to_string(getpid()) + "\n";
    if (count > 1) {
        std::cin.get();
    }
    spike();
    for (int round = 0; round < 6000; round++) {
        if (round % 3 == 0) {
            leak();
        }
        churn();
    }
    try {
        kept = new char[size_t(count) << 60];
        return 1;
    } catch (const std::bad_alloc &) {
        std::cerr << "done\n";
    }
    if (count > 1) {
        std::cin.get();
    }
}
