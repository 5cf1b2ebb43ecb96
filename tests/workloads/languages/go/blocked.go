// Blocks a goroutine in read(2), below inlined, generic and wrapped calls. Then it prints
// runtime.Stack's view of all goroutines, and "ready". Each line of input wakes the goroutine.
package main

import (
	"bytes"
	"fmt"
	"runtime"
	"syscall"
	"time"
)

type reader interface{ read() }

type source struct{ descriptor, count int }

// Through the interface, this is called by a wrapper that takes a pointer.
//
//go:noinline
func (s source) read() {
	inlinedOuter(s.descriptor)
}

func inlinedOuter(descriptor int) { inlinedInner(descriptor) }

func inlinedInner(descriptor int) { block(descriptor) }

//go:noinline
func block(descriptor int) {
	var line [1]byte
	syscall.Read(descriptor, line[:])
}

//go:noinline
func generic[T any](_ T, call func()) {
	call()
}

//go:noinline
func serve(input reader, depth int) {
	for depth == 0 {
		generic("text", func() {
			input.read()
		})
	}
	serve(input, depth-1)
}

func main() {
	go serve(&source{}, 12)
	dump := make([]byte, 1<<16)
	size := 0
	for !bytes.Contains(dump[:size], []byte("[syscall]")) {
		time.Sleep(time.Millisecond)
		size = runtime.Stack(dump, true)
	}
	fmt.Printf("%s\nready\n", dump[:size])
	time.Sleep(time.Hour)
}
