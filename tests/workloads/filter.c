// filter: loads a slow eBPF socket filter named `slow_filter`, and announces its pid. Once it has
// read a line, it spends 0.3 s running it.
#include "work.h"
#include <linux/bpf.h>
#include <sys/socket.h>
#include <sys/syscall.h>

// Older kernels let a socket hold only 20 KiB of instructions.
enum { LENGTH = 2000 };

int main(void) {
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    for (int index = 1; index < LENGTH - 1; index++)
        code[index] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH, .prog_name = "slow_filter"};
    load.insns = (unsigned long)code;
    load.license = (unsigned long)"MIT";
    int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) != 0 ||
        setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof program) != 0)
        return 1;
    announce(getpid());
    await_line();
    double end = cpu_seconds() + 0.3;
    for (char byte = 0; cpu_seconds() < end;)
        if (write(pair[0], &byte, 1) != 1 || read(pair[1], &byte, 1) != 1)
            return 1;
    return 0;
}
