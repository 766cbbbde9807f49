//go:build interop

package interop

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

var (
	// A member ID starts with the client ID.
	kcatAssignmentLine = regexp.MustCompile(`^% Group \S+ rebalanced \(memberid (member\d+)-\S+\): assigned: (.*)`)
	kcatAssignedTopic  = regexp.MustCompile(`(\S+) \[(\d+)\],?`)
	// kcat exits on every error of its consumer, even those from which librdkafka recovers.
	kcatExitLine = regexp.MustCompile(`^% ERROR: (Consumer error|Topic \S+ \[-?\d+\] error)`)
)

// startKcatGroup keeps two librdkafka members running, and returns a function that
// returns their new events. Each member leaves after a random number of records,
// and is replaced. A signal would make kcat commit a record that it has not printed.
func startKcatGroup(t *testing.T, at endpoint, group string, topics []string, seed uint64, allowUnknownTopicExits *atomic.Bool) func() []string {
	// Each replacement costs a rebalance, so with lower counts the group cannot catch up after an outage.
	const memberCount, minRecordCount, maxRecordCount = 2, 1500, 4000
	// All members append whole lines to one file, which so has the order of their events.
	logFile := filepath.Join(t.TempDir(), "kcat.log")
	follower := followFile(t, logFile)
	runMember := func(member string, recordCount int) error {
		args := []string{"-oL", "-eL", "kcat", "-b", at.Bootstrap(), "-E", "-c", strconv.Itoa(recordCount), "-f", member + " read %t:%p %o\n"}
		for _, setting := range []string{
			"client.id=" + member, "auto.offset.reset=earliest", "auto.commit.interval.ms=1000", "heartbeat.interval.ms=500",
			"session.timeout.ms=10000", "reconnect.backoff.max.ms=1000", "enable.partition.eof=false", "log_level=0",
		} {
			args = append(args, "-X", setting)
		}
		process, err := kafkarig.Spawn(kafkarig.Command(t.Context(), "stdbuf", slices.Concat(args, []string{"-G", group}, topics)...), logFile)
		if err != nil {
			return err
		}
		return process.Wait(t.Context())
	}

	var supervisors sync.WaitGroup
	for index := range memberCount {
		random := rand.New(rand.NewPCG(seed, uint64(1+index)))
		supervisors.Go(func() {
			for number := index; t.Context().Err() == nil; number += memberCount {
				member := fmt.Sprint("member", number)
				err := runMember(member, minRecordCount+random.IntN(maxRecordCount-minRecordCount))
				// The reader of logFile checks the error behind status 1.
				if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
					time.Sleep(time.Second)
				} else if err != nil && t.Context().Err() == nil {
					t.Errorf("kcat %s failed: %v", member, err)
					return
				}
			}
		})
	}
	t.Cleanup(func() {
		supervisors.Wait()
		if t.Failed() {
			const maxLineCount = 60
			lines := slices.DeleteFunc(strings.Split(readText(t, logFile), "\n"), isKcatRecordLine)
			t.Logf("kcat wrote, apart from records:\n%s", strings.Join(lines[max(0, len(lines)-maxLineCount):], "\n"))
		}
	})

	return func() (events []string) {
		for _, line := range follower.ReadNewLines() {
			if match := kcatAssignmentLine.FindStringSubmatch(line); match != nil {
				events = append(events, match[1]+" gained "+kcatAssignedTopic.ReplaceAllString(match[2], "$1:$2"))
			} else if isKcatRecordLine(line) {
				events = append(events, line)
			} else if kcatExitLine.MatchString(line) {
				t.Logf("kcat exited: %s", line)
				if !isTransientKcatError(line, allowUnknownTopicExits.Load()) {
					t.Errorf("unexpected error in kcat: %s", line)
				}
			}
		}
		return events
	}
}

func isKcatRecordLine(line string) bool { return strings.HasPrefix(line, "member") }

// isTransientKcatError accepts two errors. librdkafka reports a retriable OffsetFetch
// error, instead of retrying, if the assignment has changed since the request. It
// also reports a topic as unknown if its Metadata has a retriable error and no
// partitions, as after a start without a snapshot.
func isTransientKcatError(line string, allowUnknownTopic bool) bool {
	return strings.Contains(line, "Failed to fetch committed offsets") ||
		allowUnknownTopic && strings.Contains(line, "Subscribed topic not available")
}
