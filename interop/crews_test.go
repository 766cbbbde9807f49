//go:build interop

package interop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

// javaCrew runs its members in one JVM. Each setting is key=value.
func javaCrew(settings ...string) crewKind {
	return func(t *testing.T, at endpoint, group string, topics []string) crew {
		args := []string{
			strings.Join(topics, ","), "bootstrap.servers=" + at.Bootstrap(), "group.id=" + group,
			"auto.offset.reset=earliest", "auto.commit.interval.ms=300",
		}
		return javaMembers{startProgram(t, javaCommand(t, "GroupMembers", append(args, settings...)...))}
	}
}

type javaMembers struct{ *program }

func (j javaMembers) Start(member string) { j.tell("start", member) }
func (j javaMembers) Stop(member string)  { j.tell("stop", member) }

func (j javaMembers) tell(words ...any) {
	_, err := fmt.Fprintln(j.Stdin, words...)
	must(j.t, err)
}

func (j javaMembers) Events() []string {
	if j.Exited() {
		j.t.Fatalf("%s ended", j.name)
	}
	return j.Lines()
}

// franzCrew runs its members in the test's own process.
func franzCrew(opts ...kgo.Opt) crewKind {
	return func(t *testing.T, at endpoint, group string, topics []string) crew {
		defaults := []kgo.Opt{
			kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.BlockRebalanceOnPoll(),
			kgo.Dialer(dialThroughRestart(at)),
			kgo.AutoCommitInterval(300 * time.Millisecond), kgo.HeartbeatInterval(300 * time.Millisecond),
		}
		return &franzMembers{t: t, at: at, opts: append(defaults, opts...), stops: map[string]func(){}}
	}
}

// dialThroughRestart waits out a restart. franz-go ends its session when no
// broker accepts a connection, and all of one weaver's brokers stop at once.
// It gives up once the bootstrap address is back: the ports of a cluster that is
// down stay closed, and heartbeats would queue behind the dial.
func dialThroughRestart(at endpoint) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		var dialer net.Dialer
		seed, _, _ := strings.Cut(at.Bootstrap(), ",")
		for deadline, isBack := time.Now().Add(10*time.Second), false; ; time.Sleep(50 * time.Millisecond) {
			conn, err := dialer.DialContext(ctx, network, address)
			if !errors.Is(err, syscall.ECONNREFUSED) || isBack || time.Now().After(deadline) {
				return conn, err
			}
			probe, err := dialer.DialContext(ctx, network, seed)
			if isBack = err == nil; isBack {
				_ = probe.Close()
			}
		}
	}
}

type franzMembers struct {
	t     *testing.T
	at    endpoint
	opts  []kgo.Opt
	stops map[string]func()
	// commitOnRevoke makes the revoke callback commit, as franz-go's default callback does.
	commitOnRevoke bool

	mu     sync.Mutex
	events []string
}

func (f *franzMembers) Start(member string) {
	moved := func(verb string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
			event := member + " " + verb
			for topic, partitions := range topics {
				for _, partition := range partitions {
					event += fmt.Sprintf(" %s:%d", topic, partition)
				}
			}
			f.note(event)
		}
	}
	onRevoked := func(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
		if f.commitOnRevoke {
			client.CommitOffsetsSync(ctx, client.UncommittedOffsets(), nil)
		}
		moved("released")(ctx, client, topics)
	}
	client := newClient(f.t, f.at, slices.Concat(f.opts, []kgo.Opt{
		kgo.OnPartitionsAssigned(moved("gained")), kgo.OnPartitionsRevoked(onRevoked), kgo.OnPartitionsLost(moved("released")),
	})...)
	ctx, cancel := context.WithCancel(f.t.Context())
	var polling sync.WaitGroup
	f.t.Cleanup(polling.Wait)
	polling.Go(func() {
		for ; ctx.Err() == nil; client.AllowRebalance() {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil && ctx.Err() == nil {
				f.t.Logf("franz-go member %s: %v", member, err)
			}
			fetches.EachRecord(func(r *kgo.Record) {
				f.note(fmt.Sprintf("%s read %s:%d %d", member, r.Topic, r.Partition, r.Offset))
			})
		}
	})
	f.stops[member] = func() { cancel(); polling.Wait(); client.Close() }
}

func (f *franzMembers) Stop(member string) { f.stops[member]() }

func (f *franzMembers) note(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *franzMembers) Events() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.events)
}

// kcatCrew runs a kcat for each member. Each setting is key=value.
func kcatCrew(settings ...string) crewKind {
	return func(t *testing.T, at endpoint, group string, topics []string) crew {
		args := []string{"-b", at.Bootstrap(), "-E", "-u", "-f", "record %t [%p] %o\n"}
		for _, setting := range append([]string{"auto.offset.reset=earliest", "heartbeat.interval.ms=300", "log_level=0"}, settings...) {
			args = append(args, "-X", setting)
		}
		return &kcatMembers{t: t, args: slices.Concat(args, []string{"-G", group}, topics), members: map[string]*kcatMember{}}
	}
}

type kcatMembers struct {
	t       *testing.T
	args    []string
	members map[string]*kcatMember
}

type kcatMember struct {
	*kafkarig.Process
	log string // both of its streams
}

func (k *kcatMembers) Start(member string) {
	log := filepath.Join(k.t.TempDir(), member)
	process, err := kafkarig.Spawn(kafkarig.Command(k.t.Context(), "kcat", k.args...), log)
	must(k.t, err)
	k.t.Cleanup(func() {
		if process.Kill(); k.t.Failed() {
			k.t.Logf("kcat %s wrote:\n%s", member, kafkarig.Tail(log))
		}
	})
	k.members[member] = &kcatMember{Process: process, log: log}
}

func (k *kcatMembers) Stop(member string) {
	must(k.t, k.members[member].Signal(syscall.SIGTERM))
	must(k.t, k.members[member].Wait(patiently(k.t)))
}

// tenure is one member's time as the owner of one partition.
type tenure struct {
	events []string
	rank   int64 // the first offset that it read
	ended  bool
}

// Events merges the members' logs, which have no times. So it orders each
// partition's tenures by what they read, and shows only overlaps that still last.
func (k *kcatMembers) Events() (events []string) {
	// Whatever came before a gain in the first reading is in the second.
	first, second := k.readLogs(), k.readLogs()
	var tenures []*tenure
	for member, log := range second {
		held := map[string]*tenure{}
		for i, event := range log {
			words := strings.Fields(event)
			verb, partitions := words[1], words[2:]
			if verb == "read" {
				if t := held[partitions[0]]; t != nil {
					if t.events = append(t.events, event); len(t.events) == 2 {
						t.rank, _ = strconv.ParseInt(partitions[1], 10, 64)
					}
				} else if i < len(first[member]) {
					events = append(events, event)
				}
				continue
			}
			events = append(events, member+" "+verb)
			for _, partition := range partitions {
				change := member + " " + verb + " " + partition
				if t := held[partition]; verb == "released" && t != nil {
					t.events, t.ended = append(t.events, change), true
					delete(held, partition)
				} else if verb == "gained" && t == nil && i < len(first[member]) {
					held[partition] = &tenure{events: []string{change}}
					tenures = append(tenures, held[partition])
				}
			}
		}
	}
	slices.SortFunc(tenures, func(a, b *tenure) int { return cmp.Compare(a.rank, b.rank) })
	for _, ended := range []bool{true, false} {
		for _, t := range tenures {
			if t.ended == ended {
				events = append(events, t.events...)
			}
		}
	}
	return events
}

var kcatPartition = regexp.MustCompile(`(\S+) \[(\d+)\],?`)

func (k *kcatMembers) readLogs() map[string][]string {
	logs := map[string][]string{}
	for name, m := range k.members {
		text, err := os.ReadFile(m.log)
		must(k.t, err)
		for line := range strings.Lines(string(text)) {
			var verb string
			switch {
			case !strings.HasSuffix(line, "\n"):
				continue
			case strings.HasPrefix(line, "record "):
				verb, line = "read", line[len("record "):]
			case !strings.Contains(line, " rebalanced"):
				continue
			case strings.Contains(line, "revoke"):
				verb, line = "released", line[strings.LastIndex(line, ":")+1:]
			default:
				verb, line = "gained", line[strings.LastIndex(line, ":")+1:]
			}
			logs[name] = append(logs[name], name+" "+verb+" "+kcatPartition.ReplaceAllString(strings.TrimSpace(line), "$1:$2"))
		}
	}
	return logs
}
