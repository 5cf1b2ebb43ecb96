// One thread blocks and one spins. The tests know the lines by their marks.
package main

import (
	"fmt"
	"syscall"
)

var count int

//go:noinline
func hold() {
	var ends [2]int
	syscall.Pipe(ends[:])
	fmt.Println("ready")
	syscall.Read(ends[0], make([]byte, 1)) // BLOCKED
}

//go:noinline
func spin() { for count >= 0 { count = (count + 1) % 1000 } } // RUNNING

func main() {
	go hold()
	spin()
}
