// context: spends 0.3 s on a fiber that `makecontext` has made.
#include "work.h"
#include <ucontext.h>

KEPT void on_fiber(void) { burn(0.3); }

KEPT void first_on_fiber(void) {
    on_fiber();
    keep(NULL);
}

int main(void) {
    static char stack[1 << 16];
    ucontext_t own, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &own;
    makecontext(&fiber, first_on_fiber, 0);
    return swapcontext(&own, &fiber);
}
