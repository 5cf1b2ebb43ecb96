// Makes garbage on command. Each line of the input is a mode and a number of milliseconds. It is
// answered with the number of collections that it caused, and their pauses' total and maximum in
// nanoseconds, as the runtime gives them.
package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

type node struct {
	next    *node
	payload [6]*int
}

var kept [2][1 << 16]*node

//go:noinline
func fillCache(cache *[1 << 16]*node, round int) {
	for index := 0; index < 2000; index++ {
		cache[(round*2000+index)%len(cache)] = &node{next: &node{}}
	}
}

//go:noinline
func handleRequest(cache *[1 << 16]*node) {
	for index := 0; index < 200; index++ {
		cache[index%16] = &node{}
	}
	time.Sleep(time.Millisecond)
}

func work(mode string, cache *[1 << 16]*node, end time.Time) {
	for round := 0; time.Now().Before(end); round++ {
		switch mode {
		case "healthy":
			handleRequest(cache)
		case "explicit":
			runtime.GC()
		default:
			fillCache(cache, round)
		}
	}
}

func main() {
	fmt.Println("ready")
	var mode string
	var milliseconds time.Duration
	for {
		if _, err := fmt.Scan(&mode, &milliseconds); err != nil {
			return
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		debug.SetGCPercent(map[bool]int{true: 100, false: 20}[mode == "healthy"])
		end := time.Now().Add(milliseconds * time.Millisecond)
		var workers sync.WaitGroup
		for index := range kept {
			workers.Add(1)
			go func(index int) {
				work(mode, &kept[index], end)
				workers.Done()
			}(index)
		}
		workers.Wait()
		// This waits for a cycle in progress, and no other begins until the next command.
		debug.SetGCPercent(-1)
		runtime.GC()
		runtime.ReadMemStats(&after)
		var longest uint64
		for cycle := before.NumGC; cycle < after.NumGC; cycle++ {
			if pause := after.PauseNs[cycle%256]; pause > longest {
				longest = pause
			}
		}
		fmt.Println(after.NumGC-before.NumGC, after.PauseTotalNs-before.PauseTotalNs, longest)
	}
}
