// switches plain|system|growth: works on its own stack, on the thread's, or in making stacks grow.
package main

import (
	"os"
	"runtime"
	"time"
)

var total int

//go:noinline
func plain() {
	for turn := 0; turn < 1000000; turn++ {
		total ^= turn
	}
}

// The runtime walks a stack on that of the thread.
//
//go:noinline
func system() {
	var text [512]byte
	total += runtime.Stack(text[:], false)
}

//go:noinline
func deepen(levels int) int {
	var frame [100]int
	if levels > 0 {
		frame[levels%100] = deepen(levels - 1)
	}
	return frame[total%100] + 1
}

//go:noinline
func fresh(done chan<- int) { done <- deepen(800) }

//go:noinline
func growth() {
	done := make(chan int)
	go fresh(done)
	total = <-done
}

func main() {
	work := map[string]func(){"plain": plain, "system": system, "growth": growth}[os.Args[1]]
	for end := time.Now().Add(700 * time.Millisecond); time.Now().Before(end); {
		work()
	}
}
