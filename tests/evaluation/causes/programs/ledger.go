// Bills the clients of an access log for their traffic, and seals each batch of invoices.
package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

type entry struct {
	Client, Path, Agent string
	Status, Bytes       int
}

type account struct {
	Client string
	Cents  int
}

type tree struct {
	left, right *tree
	key, size   int
}

//go:noinline
func checksum(text string) int {
	sum := 0
	for i := 0; i < len(text); i++ {
		sum = sum*31 + int(text[i])
	}
	return sum & 0xffffff
}

func roundCents(millis int) int {
	return (millis + 5) / 10
}

func parseEntry(line string) entry {
	var fields [6]string
	for i := range fields {
		fields[i], line, _ = strings.Cut(line, " ")
	}
	return entry{fields[0], fields[3], line, must(strconv.Atoi(fields[4])), must(strconv.Atoi(fields[5]))}
}

func tariff(e *entry) int {
	rate := 1 + checksum(e.Path)%7
	return roundCents(rate * e.Bytes)
}

func discount(e *entry) int {
	return checksum(e.Agent) % 5
}

func bill(entries []entry) []account {
	var accounts []account
	places := map[string]int{}
	for i := range entries {
		e := &entries[i]
		place, known := places[e.Client]
		if !known {
			place = len(accounts)
			places[e.Client] = place
			accounts = append(accounts, account{Client: e.Client})
		}
		accounts[place].Cents += tariff(e) - discount(e)
	}
	return accounts
}

func insert(t *tree, key int) *tree {
	if t == nil {
		return &tree{key: key, size: 1}
	}
	if key < t.key {
		t.left = insert(t.left, key)
	} else {
		t.right = insert(t.right, key)
	}
	t.size++
	return t
}

func rankSizes(entries []entry) int {
	var root *tree
	for i := range entries {
		root = insert(root, entries[i].Bytes)
	}
	return root.size
}

func largest(accounts []account) []account {
	slices.SortFunc(accounts, func(a, b account) int { return b.Cents - a.Cents })
	return accounts[:len(accounts)/2]
}

func seal(accounts []account) [32]byte {
	return sha256.Sum256(must(json.Marshal(accounts)))
}

func countTraversals(entries []entry) (found int) {
	for i := range entries {
		path := entries[i].Path
		for j := 1; j < len(path); j++ {
			if path[j] == '.' && path[j-1] == '.' {
				found++
			}
		}
	}
	return found
}

func countRobots(entries []entry) (found int) {
	for i := range entries {
		if strings.LastIndex(entries[i].Agent, "bot") >= 0 {
			found++
		}
	}
	return found
}

func burstiness(entries []entry) (score float64) {
	for i := range entries {
		score += math.Pow(float64(entries[i].Bytes), 0.3)
	}
	return score
}

func countPrivate(entries []entry) (found int) {
	for i := range entries {
		for part := range strings.SplitSeq(entries[i].Client, ".") {
			if must(strconv.Atoi(part)) == 10 {
				found++
			}
		}
	}
	return found
}

func audit(entries []entry) (risk float64) {
	for _, part := range [][]entry{entries[:len(entries)/4]} {
		risk += float64(countTraversals(part)+countRobots(part)+countPrivate(part)) + burstiness(part)
	}
	return risk
}

func main() {
	startUp()
	for range 4 {
		must(os.Stdin.Seek(0, 0))
		var entries []entry
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			if entries = append(entries, parseEntry(input.Text())); len(entries) == 1000 {
				fmt.Println(seal(largest(bill(entries))), rankSizes(entries), audit(entries))
				entries = entries[:0]
			}
		}
	}
}
