// loader SECONDS LIBRARY...: runs `caller` of each library in turn, unloading each before the next.
#include "work.h"
#include <dlfcn.h>

int main(int count, char **words) {
    for (int index = 2; index < count; index++) {
        void *library = dlopen(words[index], RTLD_NOW);
        if (!library)
            return 1;
        ((void (*)(double))dlsym(library, "caller"))(atof(words[1]));
        dlclose(library);
    }
    return 0;
}
