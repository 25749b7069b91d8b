// host: on x86-64, lets a KVM guest spin for 0.5 s.
#include "work.h"

#ifdef __x86_64__
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

KEPT int run_guest(int cpu) {
    int result = ioctl(cpu, KVM_RUN, 0);
    keep(NULL);
    return result;
}

int main(void) {
    // 1: loop 1b; hlt; jmp 1b
    static const unsigned char code[] = {0xE2, 0xFE, 0xF4, 0xEB, 0xFB};
    int machine = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    // A processor starts 16 bytes below 4 GiB.
    memcpy(page + 0xFF0, code, sizeof code);
    struct kvm_userspace_memory_region memory = {
        .guest_phys_addr = 0xFFFFF000, .memory_size = 4096, .userspace_addr = (__u64)page};
    if (ioctl(machine, KVM_SET_USER_MEMORY_REGION, &memory) != 0)
        return 1;
    for (int cpu = ioctl(machine, KVM_CREATE_VCPU, 0); cpu_seconds() < 0.5;)
        if (run_guest(cpu) != 0)
            return 1;
    return 0;
}
#else
int main(void) { return 1; }
#endif
