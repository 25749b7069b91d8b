// count TURNS: a fixed amount of work, so that whatever slows it down shows in its time.
#include <stdlib.h>

__attribute__((noipa)) unsigned long churn(long turns) {
    unsigned long state = 1;
    while (turns-- > 0)
        state = state * 6364136223846793005UL + 1;
    return state;
}

int main(int count, char **words) { return count < 2 || churn(atol(words[1])) == 0; }
