// Calls a function 200 deep in each of 20 goroutines, whose stacks must grow and which yield their
// threads meanwhile. It prints the sum of the depths.
package main

import (
	"fmt"
	"time"
)

//go:noinline
func descend(depth int) int {
	var frame [64]int
	frame[depth%64] = 1
	if depth == 1 {
		time.Sleep(time.Millisecond)
		return 1
	}
	return descend(depth-1) + frame[depth%64]
}

func main() {
	results := make(chan int)
	for turn := 0; turn < 20; turn++ {
		go func() { results <- descend(200) }()
	}
	sum := 0
	for turn := 0; turn < 20; turn++ {
		sum += <-results
	}
	fmt.Println(sum)
}
