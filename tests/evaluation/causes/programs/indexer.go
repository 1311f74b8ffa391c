// Builds a search index of each batch of lines, and answers queries from it.
package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
)

type index struct {
	postings map[string][]int32
	seen     [1024]uint64
	words    []string
}

//go:noinline
func hashWord(word string) uint32 {
	hash := uint32(2166136261)
	for i := 0; i < len(word); i++ {
		hash = (hash ^ uint32(word[i])) * 16777619
	}
	return hash
}

func isLetter(c byte) bool {
	return c|32 >= 'a' && c|32 <= 'z'
}

func (ix *index) tokenize(line string) []string {
	words := ix.words[:0]
	start := 0
	for i := 0; i < len(line); i++ {
		if !isLetter(line[i]) {
			if i-start > 3 {
				words = append(words, line[start:i])
			}
			start = i + 1
		}
	}
	ix.words = words
	return words
}

func (ix *index) post(words []string, document int32) {
	for _, word := range words {
		ix.postings[word] = append(ix.postings[word], document)
	}
}

func (ix *index) remember(words []string) {
	for _, word := range words {
		hash := hashWord(word)
		ix.seen[hash>>6%1024] |= 1 << (hash & 63)
	}
}

func countDuplicates(lines []string) int {
	var shards [4096]bool
	duplicates := 0
	for _, line := range lines {
		shard := hashWord(line) % 4096
		if shards[shard] {
			duplicates++
		}
		shards[shard] = true
	}
	return duplicates
}

func intersect(left, right []int32) int {
	both := 0
	for i, j := 0, 0; i < len(left) && j < len(right); {
		if left[i] == right[j] {
			both++
		}
		if left[i] < right[j] {
			i++
		} else {
			j++
		}
	}
	return both
}

func isSimilar(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	if edits == 0 {
		return false
	}
	return isSimilar(a[1:], b[1:], edits-1) || isSimilar(a[1:], b, edits-1) || isSimilar(a, b[1:], edits-1)
}

func (ix *index) search(terms []string) int {
	hits := 0
	for i, term := range terms[1:] {
		hits += intersect(ix.postings[term], ix.postings[terms[i]])
		for _, typed := range []string{"serach", "ordrs", "mozila", "imgaes"} {
			if isSimilar(term, typed, 2) {
				hits++
			}
		}
	}
	return hits
}

func (ix *index) terms() []string {
	terms := make([]string, 0, len(ix.postings))
	for term := range ix.postings {
		terms = append(terms, term)
	}
	slices.Sort(terms)
	return terms
}

func countCapitals(lines []string) (capitals int) {
	for _, line := range lines {
		for i := 0; i < len(line); i++ {
			if line[i]-'A' < 26 {
				capitals++
			}
		}
	}
	return capitals
}

func countSecure(lines []string) (secure int) {
	for _, line := range lines {
		if strings.ContainsAny(line, "<>'\\") || strings.Count(line, "..") > 0 {
			continue
		}
		secure++
	}
	return secure
}

func longestNumber(lines []string) (longest int) {
	for _, line := range lines {
		run := 0
		for i := 0; i < len(line); i++ {
			if run++; line[i]-'0' > 9 {
				run = 0
			}
			longest = max(longest, run)
		}
	}
	return longest
}

func lengthNorm(lines []string) (norm float64) {
	for _, line := range lines {
		norm += math.Pow(float64(len(line)), 0.75) * math.Log(float64(len(line)))
	}
	return norm
}

func describe(lines []string) string {
	sample := lines[:len(lines)/8]
	return fmt.Sprint(countCapitals(sample), countSecure(sample), longestNumber(sample), lengthNorm(sample))
}

func indexBatch(lines []string) {
	ix := &index{postings: map[string][]int32{}}
	for document, line := range lines {
		words := ix.tokenize(line)
		ix.post(words, int32(document))
		ix.remember(words)
	}
	fmt.Println(countDuplicates(lines), ix.search(ix.terms()), describe(lines))
}

func main() {
	startUp()
	for range 2 {
		must(os.Stdin.Seek(0, 0))
		var lines []string
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			if lines = append(lines, input.Text()); len(lines) == 1000 {
				indexBatch(lines)
				lines = lines[:0]
			}
		}
	}
}
