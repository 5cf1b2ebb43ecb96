// switches MODE: does, over and over, one of the things that take a thread off a goroutine's stack.
// Each mode's work lies under main.run and a function of the mode's name.
package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

var sink int

//go:noinline
func system() {
	var callers [16]uintptr
	sink += runtime.Callers(0, callers[:])
}

//go:noinline
func clock() { sink += time.Now().Nanosecond() }

//go:noinline
func recurse(depth int) int {
	var frame [256]byte
	frame[depth%len(frame)] = 1
	if depth == 0 {
		return 0
	}
	return recurse(depth-1) + int(frame[sink&255])
}

func newStack(done chan int) { done <- recurse(100) }

//go:noinline
func growth() {
	done := make(chan int)
	go newStack(done)
	<-done
}

// It has no call, so only a signal can preempt it.
//
//go:noinline
func spin() {
	for {
		sink++
	}
}

//go:noinline
func preemption() { runtime.GC() }

//go:noinline
func fault(pointer *int) { sink += *pointer }

//go:noinline
func rescue() {
	recover()
	for i := 0; i < 2000; i++ {
		sink += i
	}
}

//go:noinline
func panics() {
	defer rescue()
	fault(nil)
}

//go:noinline
func scheduler() { runtime.Gosched() }

// A locked goroutine takes its thread with it, so the runtime keeps starting new ones.
func lockThread(done chan int) {
	runtime.LockOSThread()
	done <- 0
}

//go:noinline
func threads() {
	done := make(chan int)
	go lockThread(done)
	<-done
}

//go:noinline
func descend(depth int) int {
	var frame [4096]byte
	frame[depth%len(frame)] = 1
	for depth == 0 {
		system()
	}
	return descend(depth-1) + int(frame[sink&255])
}

//go:noinline
func deep() { descend(200) }

//go:noinline
func run(work func()) {
	for {
		work()
	}
}

func main() {
	if os.Args[1] == "preemption" {
		go spin()
	}
	fmt.Println("ready")
	run(map[string]func(){
		"system": system, "clock": clock, "growth": growth, "preemption": preemption,
		"panics": panics, "scheduler": scheduler, "threads": threads, "deep": deep,
	}[os.Args[1]])
}
