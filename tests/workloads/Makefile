# Builds the workloads into the current folder: one by its name, or all that the guests run.

VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS = -O2 -g -fomit-frame-pointer -Wall -Wextra -Wconversion -Werror
SPINNERS := first_build other_build in_bystander punctual

ifneq ($(filter aarch64%,$(shell $(CC) -dumpmachine)),)
CFLAGS += -mbranch-protection=standard
endif

all: $(filter-out bare32,$(basename $(notdir $(wildcard $(VPATH)*.c)))) $(SPINNERS) one.so two.so

# make custom CC=COMPILER SOURCE=FILE FLAGS=MORE
custom: $(SOURCE)
	$(CC) $(CFLAGS) $< $(FLAGS)

punctual: CFLAGS += -DTURNS=10000
exact: CFLAGS += -no-pie
instructions: CFLAGS += -nostdlib -static
one.so: CFLAGS += -DFRAME=512
two.so: CFLAGS += -DFRAME=1024

$(SPINNERS): spin.c
	$(CC) $(CFLAGS) -DHOT=$@ -o $@ $<

%.so: spin.c
	$(CC) $(CFLAGS) -DLIBRARY -DTURNS=100000 -DHOT=in_$* -shared -fPIC -o $@ $<
