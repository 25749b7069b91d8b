// Keeps 64 MB in Go's own heap.
package main

var kept [][]byte

//go:noinline
func leak() {
	block := make([]byte, 1000000)
	for index := range block {
		block[index] = 1
	}
	kept = append(kept, block)
}

func main() {
	for round := 0; round < 64; round++ {
		leak()
	}
}
