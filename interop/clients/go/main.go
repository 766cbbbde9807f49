//go:build compat

// This program drives the Go client that its first argument names. The other
// arguments are in ../README.md.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"
	"strings"
)

const partitions = 3

type record struct {
	topic      string
	partition  int32
	key, value []byte
}

type driver interface {
	module() string
	create(seeds, topics []string)
	list(seeds []string) []string
	produce(seeds []string, records []record)
	consume(ctx context.Context, seeds []string, group string, topics []string)
}

var drivers = map[string]driver{"franz-go": franzGo{}, "sarama": ibmSarama{}, "kafka-go": kafkaGo{}}

func main() {
	d, command := drivers[os.Args[1]], os.Args[2]
	if command == "version" {
		fmt.Println(versionOf(d.module()))
		return
	}
	seeds, args := strings.Split(os.Args[3], ","), os.Args[4:]
	switch command {
	case "create":
		d.create(seeds, args)
	case "list":
		fmt.Println(strings.Join(d.list(seeds), "\n"))
	case "produce":
		d.produce(seeds, readRecords())
	case "consume":
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			must(io.Copy(io.Discard, os.Stdin))
			cancel()
		}()
		d.consume(ctx, seeds, args[0], args[1:])
	default:
		log.Fatalf("unknown command %q", command)
	}
}

func versionOf(module string) string {
	info, _ := debug.ReadBuildInfo()
	for _, dep := range info.Deps {
		if dep.Path == module {
			return strings.TrimPrefix(dep.Version, "v")
		}
	}
	panic(module + " is not linked in")
}

func readRecords() (records []record) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var r record
		must(fmt.Sscan(lines.Text(), &r.topic, &r.partition, &r.key, &r.value))
		records = append(records, r)
	}
	return records
}

func (r record) show(offset int64) {
	fmt.Printf("%s %d %d %s %s\n", r.topic, r.partition, offset, r.key, r.value)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
