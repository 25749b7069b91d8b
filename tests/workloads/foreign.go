// Works in Go, in C, and in Go that C has called back, for as long in each.
package main

/*
extern void calledBack(void);

__attribute__((noipa, unused)) static void in_c(void) {
	for (long turn = 0; turn < 1000000; turn++)
		__asm__ volatile("");
}

__attribute__((noipa, unused)) static void through_c(void) {
	calledBack();
	__asm__ volatile("");
}
*/
import "C"

import "time"

var total int

//go:noinline
func inGo() {
	for turn := 0; turn < 1000000; turn++ {
		total ^= turn
	}
}

//export calledBack
func calledBack() { inGo() }

//go:noinline
func callC() { C.in_c() }

//go:noinline
func callBack() { C.through_c() }

func main() {
	for _, work := range []func(){inGo, callC, callBack} {
		for end := time.Now().Add(400 * time.Millisecond); time.Now().Before(end); {
			work()
		}
	}
}
