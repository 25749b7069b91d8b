// boost: spends 0.3 s on a fiber of Boost.Context.
#include "work.h"
#include <boost/context/fiber.hpp>

using boost::context::fiber;

KEPT void on_fiber() { burn(0.3); }

int main() {
    fiber work([](fiber &&back) {
        on_fiber();
        return std::move(back);
    });
    work = std::move(work).resume();
    return 0;
}
