package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// A perfTool runs one of Kafka's own tools. No other sample uses name for a topic or a group.
type perfTool func(ctx context.Context, k *kafka, bootstrap, name string) (sample, error)

var (
	// The locale decides the decimal separator of a summary.
	fullJIT = kafkarig.JVM{FullJIT: true, Flags: []string{"-Duser.language=en", "-Duser.country=US"}}

	// Each captures a count of records and records per second.
	producerSummary = regexp.MustCompile(`(?m)^(\d+) records sent, ([\d.]+) records/sec.* 99th`)
	// The rate is the last column, which leaves out joining the group.
	consumerSummary = regexp.MustCompile(`(?m)^\d[^,]*, (?:[^,]*, ){3}(\d+), .*, ([\d.]+)$`)
)

func producerPerf(properties ...string) perfTool {
	return func(ctx context.Context, k *kafka, bootstrap, topic string) (sample, error) {
		s, err := k.fill(ctx, bootstrap, topic, properties)
		_, deleteErr := k.admin.DeleteTopic(ctx, topic)
		return s, errors.Join(err, deleteErr)
	}
}

func runProducerPerf(ctx context.Context, bootstrap, topic string, records int, properties []string) (sample, error) {
	args := []string{"--bootstrap-server", bootstrap, "--topic", topic, "--record-size", strconv.Itoa(kib), "--throughput", "-1"}
	if properties != nil {
		args = append(append(args, "--command-property"), properties...)
	}
	return runPerf(ctx, "kafka-producer-perf-test", args, records, producerSummary)
}

func consumerPerf(ctx context.Context, k *kafka, bootstrap, group string) (sample, error) {
	args := []string{"--bootstrap-server", bootstrap, "--topic", filledTopic, "--group", group}
	return runPerf(ctx, "kafka-consumer-perf-test", args, k.records, consumerSummary)
}

// runPerf trusts the tool's count and not its exit status, which is 0 even if every record failed.
func runPerf(ctx context.Context, tool string, args []string, records int, summary *regexp.Regexp) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+time.Duration(records)*200*time.Microsecond)
	defer cancel()
	args = append([]string{"--num-records", strconv.Itoa(records)}, args...)
	output, err := fullJIT.Tool(ctx, tool, args...).CombinedOutput()
	var s sample
	if err == nil {
		s, err = parseSummary(output, summary, records)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w\n%s", tool, err, output[max(0, len(output)-4*kib):])
	}
	return s, nil
}

func parseSummary(output []byte, summary *regexp.Regexp, records int) (sample, error) {
	match := summary.FindSubmatch(output)
	if match == nil {
		return sample{}, errors.New("it printed no summary")
	}
	count, countErr := strconv.Atoi(string(match[1]))
	rate, rateErr := strconv.ParseFloat(string(match[2]), 64)
	s := sample{seconds: float64(count) / rate, bytes: float64(count) * kib}
	return s, errors.Join(countErr, rateErr, sameCount("records", count, records))
}
