// feed PORT: an HTTP server. "/" is healthy, and each other path has a fault.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
)

type post struct {
	Author string
	Tags   []string
	parent *post
}

var posts []*post

func loadPosts(count int) {
	var parent *post
	for id := 0; id < count; id++ {
		parent = &post{"user" + strconv.Itoa(id), []string{"tag" + strconv.Itoa(id%97)}, parent}
		posts = append(posts, parent)
	}
}

func frontPage(out http.ResponseWriter, _ *http.Request) {
	page, _ := json.Marshal(posts[:500])
	fmt.Fprintf(out, "%x", sha256.Sum256(page))
}

// It copies the whole text for each line.
func renderDigest(lines int) string {
	text := ""
	for _, entry := range posts[:lines] {
		text += "<li>" + entry.Author + " wrote about " + entry.Tags[0] + "</li>\n"
	}
	return text
}

func digest(out http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(out, len(renderDigest(1000)))
}

func collectorShare(out http.ResponseWriter, _ *http.Request) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Fprint(out, stats.NumGC, stats.GCCPUFraction)
}

func main() {
	debug.SetGCPercent(50) // to fit a small container
	loadPosts(200000)
	http.HandleFunc("/", frontPage)
	http.HandleFunc("/digest", digest)
	http.HandleFunc("/collector", collectorShare)
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
