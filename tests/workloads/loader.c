// loader ROUNDS SECONDS LIBRARY...: in each round, runs `caller` of each library for that time,
// unloading each before the next. It fails unless they all come to lie at one address.
#include "work.h"
#include <dlfcn.h>

int main(int count, char **words) {
    void *first = NULL;
    for (int round = atoi(words[1]); round > 0; round--) {
        for (int index = 3; index < count; index++) {
            void *library = dlopen(words[index], RTLD_NOW);
            void *caller = library ? dlsym(library, "caller") : NULL;
            if (!caller || (first && caller != first))
                return 1;
            first = caller;
            ((void (*)(double))caller)(atof(words[2]));
            dlclose(library);
        }
    }
    return 0;
}
