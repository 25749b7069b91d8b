// embeds SCRIPT [WORD...]: a program that has Python in it.
#include <Python.h>

__attribute__((noinline)) int serve(int count, char **words) {
    return Py_BytesMain(count, words) != 0;
}

int main(int count, char **words) { return serve(count, words) ? 1 : 0; }
