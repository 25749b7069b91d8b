// unseen: spends 3 s updating an eBPF map. The kernel runs no sampling program during that call.
#include "work.h"
#include <linux/bpf.h>
#include <sys/syscall.h>

enum { SIZE = 1 << 20 };

int main(void) {
    static char value[SIZE];
    static union bpf_attr create = {
        .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = SIZE, .max_entries = 1};
    static union bpf_attr update;
    int key = 0;
    update.map_fd = (unsigned)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof create);
    update.key = (unsigned long)&key;
    update.value = (unsigned long)value;
    while (cpu_seconds() < 3)
        if (syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof update) != 0)
            return 1;
    return 0;
}
