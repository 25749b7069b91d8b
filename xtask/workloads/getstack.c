// getstack COMMAND...: samples the command at 999 Hz with a program that only calls
// `bpf_get_stack`, and prints the nanoseconds that a call took on average.
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct { unsigned long nanoseconds, calls, frames[127]; } sums;

#define COPY(to, from) ((struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0})
#define SET(to, value) ((struct bpf_insn){BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value})
#define CALL(name) ((struct bpf_insn){BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##name})
#define ADD_TO(at, from) ((struct bpf_insn){BPF_STX | BPF_ATOMIC | BPF_DW, 7, from, at, BPF_ADD})

static int bpf(int command, union bpf_attr attributes) {
    return (int)syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

int main(int count, char **words) {
    static union bpf_attr array = {
        .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = sizeof sums, .max_entries = 1};
    int map = bpf(BPF_MAP_CREATE, array);
    struct bpf_insn code[] = {
        COPY(6, 1),
        {BPF_LD | BPF_IMM | BPF_DW, 7, BPF_PSEUDO_MAP_VALUE, 0, map},
        {0},
        CALL(ktime_get_ns),
        COPY(8, 0),
        COPY(1, 6),
        COPY(2, 7),
        {BPF_ALU64 | BPF_ADD | BPF_K, 2, 0, 0, 16},
        SET(3, sizeof sums.frames),
        SET(4, BPF_F_USER_STACK),
        CALL(get_stack),
        CALL(ktime_get_ns),
        {BPF_ALU64 | BPF_SUB | BPF_X, 0, 8, 0, 0},
        ADD_TO(0, 0),
        SET(0, 1),
        ADD_TO(8, 0),
        SET(0, 0),
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    static union bpf_attr program = {.prog_type = BPF_PROG_TYPE_PERF_EVENT}, look_up;
    program.insns = (unsigned long)code;
    program.insn_cnt = sizeof code / sizeof *code;
    program.license = (unsigned long)"Dual MIT/GPL";
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .sample_period = 1001001, .inherit = 1};
    int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
    if (count < 2 || ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf(BPF_PROG_LOAD, program)))
        return 1;
    if (fork() == 0)
        _exit(execv(words[1], words + 1));
    wait(NULL);
    look_up.map_fd = (unsigned)map;
    look_up.key = (unsigned long)&(int){0};
    look_up.value = (unsigned long)&sums;
    return bpf(BPF_MAP_LOOKUP_ELEM, look_up) || printf("%lu\n", sums.nanoseconds / sums.calls) < 0;
}
