//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupsOfEachKindAreListedAndDeletedWhole(t *testing.T) {
	t.Parallel()
	w, orders, payments := weaveTwoTopics(t, 1)
	hidden := unique("hidden")
	createTopic(t, tokyo, hidden, 1)
	client := newClient(t, w)

	for kind, options := range map[string]func(group string) []kgo.Opt{
		"classic":  func(group string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(group)} },
		"consumer": func(group string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(group), kgo.ServerSideBalancer()} },
		"share":    func(group string) []kgo.Opt { return []kgo.Opt{kgo.ShareGroup(group)} },
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			// read returns a direct member that has left an offset.
			read := func(at endpoint, group, topic string) *kgo.Client {
				member := newClient(t, at, append(options(group), kgo.ConsumeTopics(topic))...)
				eventually(t, func() error {
					must(t, member.ProduceSync(patiently(t), &kgo.Record{Topic: topic}).FirstErr())
					ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
					defer cancel()
					if member.PollFetches(ctx).NumRecords() == 0 {
						return errors.New("the member has read nothing")
					}
					return nil
				})
				if kind != "share" {
					must(t, member.CommitUncommittedOffsets(patiently(t)))
				}
				return member
			}
			remove := func(group string) error {
				deleted, err := kadm.NewClient(client).DeleteGroups(patiently(t), group)
				must(t, err)
				return deleted[group].Err
			}

			group := unique(kind)
			read(london, group, orders).Close()
			member := read(tokyo, group, payments)
			eventually(t, func() error { return expectListed(t, client, group, kind+" Stable") })
			if err := remove(group); !errors.Is(err, kerr.NonEmptyGroup) {
				t.Fatalf("deleting a group with a member on tokyo: %v", err)
			}
			member.Close()
			must(t, expectListed(t, client, group, kind+" Empty"))
			must(t, remove(group))
			must(t, expectListed(t, newClient(t, london), group))
			must(t, expectListed(t, newClient(t, tokyo), group))

			group = unique(kind)
			read(tokyo, group, hidden).Close()
			if err := remove(group); !errors.Is(err, kerr.GroupAuthorizationFailed) {
				t.Fatalf("deleting a group with offsets of a hidden topic: %v", err)
			}
			must(t, expectListed(t, client, group, kind+" Empty"))
		})
	}
}

// expectListed compares "TYPE STATE" for each time that any broker lists a group.
func expectListed(t *testing.T, client *kgo.Client, group string, want ...string) error {
	var got []string
	for _, shard := range client.RequestSharded(patiently(t), kmsg.NewPtrListGroupsRequest()) {
		must(t, shard.Err)
		for _, g := range shard.Resp.(*kmsg.ListGroupsResponse).Groups {
			if g.Group == group {
				got = append(got, g.GroupType+" "+g.GroupState)
			}
		}
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s is listed as %q, want %q", group, got, want)
	}
	return nil
}
