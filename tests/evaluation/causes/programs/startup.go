// What the Go programs do first: they wait for three services, for as long as the environment says that those take.
package main

import (
	"os"
	"strconv"
	"sync"
	"time"
)

var isTablet = os.Getenv("MODEL") == "tablet"

func delay(variable string) time.Duration {
	if ms, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	return 2 * time.Millisecond
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startUp() {
	for ready := time.Now().Add(delay("SLEEP_MS")); time.Now().Before(ready); {
		time.Sleep(10 * time.Millisecond)
	}
	replies, service, err := os.Pipe()
	if err != nil {
		panic(err)
	}
	var settings sync.Mutex
	settings.Lock()
	go func() {
		time.Sleep(delay("PIPE_MS"))
		must(service.WriteString("+"))
		time.Sleep(delay("LOCK_MS"))
		settings.Unlock()
	}()
	must(replies.Read(make([]byte, 1)))
	settings.Lock()
}
