//go:build interop

package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
)

// saramaCrew runs its members in the test's own process. Each gets a new strategy, as strategies have state.
func saramaCrew(newStrategy func() sarama.BalanceStrategy) crewKind {
	return func(t *testing.T, at endpoint, group string, topics []string) crew {
		return &saramaMembers{t: t, at: at, group: group, topics: topics, newStrategy: newStrategy, stops: map[string]func(){}}
	}
}

type saramaMembers struct {
	t           *testing.T
	at          endpoint
	group       string
	topics      []string
	newStrategy func() sarama.BalanceStrategy
	stops       map[string]func()

	mu     sync.Mutex
	events []string
}

func (s *saramaMembers) Start(member string) {
	config := sarama.NewConfig()
	config.Version = sarama.V3_6_0_0
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Heartbeat.Interval = 300 * time.Millisecond
	config.Consumer.Group.Session.Timeout = 15 * time.Second
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{s.newStrategy()}
	consumer, err := sarama.NewConsumerGroup(strings.Split(s.at.Bootstrap(), ","), s.group, config)
	must(s.t, err)

	ctx, cancel := context.WithCancel(s.t.Context())
	var consuming sync.WaitGroup
	s.t.Cleanup(consuming.Wait)
	consuming.Go(func() {
		defer consumer.Close()
		// Consume returns at each eager rebalance, and after a connection error.
		for ctx.Err() == nil {
			if err := consumer.Consume(ctx, s.topics, saramaHandler{s, member}); err != nil && ctx.Err() == nil {
				s.t.Logf("sarama member %s of %s: %v", member, s.group, err)
				time.Sleep(config.Metadata.Retry.Backoff)
			}
		}
	})
	s.stops[member] = func() {
		cancel()
		consuming.Wait()
	}
}

func (s *saramaMembers) Stop(member string) { s.stops[member]() }

func (s *saramaMembers) Events() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.events)
}

func (s *saramaMembers) recordEvent(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, fmt.Sprintf(format, args...))
}

// saramaHandler owns a partition for the duration of its ConsumeClaim call.
type saramaHandler struct {
	members *saramaMembers
	member  string
}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	partition := fmt.Sprintf("%s:%d", claim.Topic(), claim.Partition())
	h.members.recordEvent("%s gained %s", h.member, partition)
	defer h.members.recordEvent("%s released %s", h.member, partition)
	for message := range claim.Messages() {
		h.members.recordEvent("%s read %s %d", h.member, partition, message.Offset)
		session.MarkMessage(message, "")
	}
	return nil
}
