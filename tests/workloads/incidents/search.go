// search PORT: an HTTP server. "/" is healthy, and each other path has a fault.
package main

import (
	"fmt"
	"net/http"
	"os"
	"sort"
)

//go:noinline
func lookUp(count int) int {
	ranks := make([]int, count)
	for index := range ranks {
		ranks[index] = index * 7919 % count
	}
	sort.Ints(ranks)
	return ranks[0]
}

//go:noinline
func editDistance(length int) int {
	total := 1
	for cell := 0; cell < length*length; cell++ {
		total = total*31 + total>>7 + cell
	}
	return total
}

func main() {
	http.HandleFunc("/", func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, lookUp(4000))
	})
	http.HandleFunc("/fuzzy", func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, lookUp(4000)+editDistance(2500))
	})
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
