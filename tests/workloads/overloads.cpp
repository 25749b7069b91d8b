// Spends time in two overloads, in a template, and in a function that is inlined into a method.
#include "work.h"

namespace shapes {
KEPT void draw(int) { burn(0.15); }
KEPT void draw(double) { burn(0.15); }

template <typename T> KEPT void fill(T) { burn(0.15); }

inline __attribute__((always_inline)) void measure() { burn(0.15); }

struct Circle {
    KEPT void area() const { measure(); }
};
} // namespace shapes

// With an argument, it runs only the first overload.
int main(int count, char **) {
    shapes::draw(1);
    if (count > 1)
        return 0;
    shapes::draw(1.0);
    shapes::fill('x');
    shapes::Circle().area();
}
