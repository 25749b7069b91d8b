# Builds the workloads into the current folder: one by its name, or all that the guests run.

VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS = -O2 -g -fomit-frame-pointer -Wall -Wextra -Wconversion -Werror
SPINNERS := first_build other_build in_bystander punctual

ifneq ($(filter aarch64%,$(shell $(CC) -dumpmachine)),)
CFLAGS += -mbranch-protection=standard
endif

all: $(filter-out bare32 libpfm,$(basename $(notdir $(wildcard $(VPATH)*.c)))) $(SPINNERS) one.so two.so

# make custom CC=COMPILER SOURCE=FILE FLAGS=MORE
custom: $(SOURCE)
	$(CC) $(CFLAGS) $< $(FLAGS)

punctual: CFLAGS += -DTURNS=10000
# A cross compiler does not look there, and the header serves every architecture.
probed: CFLAGS += -idirafter /usr/include/$(shell uname -m)-linux-gnu
exact: CFLAGS += -no-pie
instructions: CFLAGS += -nostdlib -static
one.so: CFLAGS += -DFRAME=512
two.so: CFLAGS += -DFRAME=1024

$(SPINNERS): spin.c
	$(CC) $(CFLAGS) -DHOT=$@ -o $@ $<

%.so: spin.c
	$(CC) $(CFLAGS) -DLIBRARY -DTURNS=100000 -DHOT=in_$* -shared -fPIC -o $@ $<

# What the fuzz targets start from.
.PHONY: seeds
seeds: spin probed overloads dumps
	mkdir -p $(addprefix seeds/,arguments recording perf-data elf kernel runtime)
	printf '%s\n' 'cs:u,{faults,cpu-clock}:k' 'software/config=1,period=9/pp' 'sched:sched_sw*' \
	    'L1-dcache-load-misses,r1a8' '1m30s' '0,2-3' '10%/2' '14:03,2026-01-02 14:04' \
	    skx::UOPS_ISSUED:ANY:c=1:i:u=0:0x21 OFFCORE_RESPONSE_0.DMND_RFO.L3_HIT:precise=2 GenuineIntel-6-55-4 \
	    '[{"EventName":"a.b","EventCode":"0x2A,0x2B","UMask":"1","UMaskExt":"1","CounterMask":"2"}]' \
	    '!(prev_pid > 0x1f || next_comm ~ "a*") && prev_state & 3' | split -l1 - seeds/arguments/
	for name in code-x86_64 code-aarch64 two-events timeline; do \
	    zcat < $(VPATH)../recordings/$$name.data > seeds/recording/$$name; done
	printf 'main;work_[i];read_[k] 12\nmain 1.5\n' > seeds/recording/folded
	perf record -qgN -F 200 --no-bpf-event -o seeds/perf-data/file ./spin 0.05 > /dev/null
	perf record -qgN -F 200 --no-bpf-event -o - sh -c './spin 0.05 > /dev/null' > seeds/perf-data/pipe
	perf sched record -qN --no-bpf-event --synth no -o seeds/perf-data/sched sleep 0.01
	perf record -qN -F 200 --no-bpf-event --threads -o threads ./spin 0.05 > /dev/null
	cp threads/data seeds/perf-data/header
	perf script -i seeds/perf-data/file > seeds/recording/script
	cp spin probed seeds/elf
	objcopy -g overloads seeds/elf/overloads
	objcopy --compress-debug-sections spin seeds/elf/compressed
	strip -o seeds/elf/stripped spin
	printf 'B\237\353\1\0\30\0\0\0\0\0\0\0\30\0\0\0\30\0\0\0\5\0\0\0' > seeds/kernel/btf
	printf '\1\0\0\0\1\0\0\4\4\0\0\0\3\0\0\0\1\0\0\0\0\0\0\0\0s\0m\0' >> seeds/kernel/btf
	printf 'Kffffffff81000000 T start\nffffffffc0000000 t __pfx_own\t[module]\n' > seeds/kernel/symbols
	printf '%s\n' 'J0x1000 20 name' 'Mproc /a\040b proc rw 0 0' 'P1000-2000 r-xp 0 08:01 7  /a' | \
	    split -l1 - seeds/kernel/
	./dumps 0 && (printf D; cat jit-*.dump) > seeds/kernel/dump
	for kind in 3 4 7 11 12 21; do (printf "\\$$kind"; head -c 400 /dev/zero) > seeds/kernel/$$kind; done
	perl -e 'for (0 .. 27) { open OUT, ">seeds/runtime/$$_"; print OUT pack "Q*", $$_, map { 8 * ($$_ % 5) } 1 .. 256 }'
