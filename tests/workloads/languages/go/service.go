// service PORT DEPTH: an HTTP server that spends its time in `planted`, under DEPTH frames in all.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
)

// Those of net/http, the handler and `planted`.
const otherFrames = 6

//go:noinline
func planted() (value uint64) {
	for i := 0; i < 200_000; i++ {
		value = value*6364136223846793005 + 1
		value ^= value >> 29
	}
	return value
}

//go:noinline
func descend(depth int) uint64 {
	if depth <= 1 {
		return planted()
	}
	return descend(depth-1) + 1
}

func main() {
	depth, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, descend(depth-otherFrames))
	})))
}
