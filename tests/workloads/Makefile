# Builds the workloads into the current folder: one by its name, or all that the guests run.

VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS = -O2 -g -fno-omit-frame-pointer -Wall -Wextra -Wconversion -Werror
SPINNERS := first_build other_build in_bystander punctual

all: $(filter-out bare32,$(basename $(notdir $(wildcard $(VPATH)*.c)))) $(SPINNERS) one.so two.so

paths: CFLAGS += -O0
punctual: CFLAGS += -DTURNS=10000
exact: CFLAGS += -no-pie
instructions: CFLAGS += -nostdlib -static

$(SPINNERS): spin.c
	$(CC) $(CFLAGS) -DHOT=$@ -o $@ $<

%.so: spin.c
	$(CC) $(CFLAGS) -DLIBRARY -DHOT=in_$* -shared -fPIC -o $@ $<
