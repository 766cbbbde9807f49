package router

// An entry of a list takes a few bytes in a frame, and hundreds while it is
// served. So the proxy's budget, which counts frames, does not bound requests
// with long lists: they take turns here.

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/topic-weaver/weaver/internal/wire"
	"github.com/topic-weaver/weaver/translate"
)

const (
	// maxEntries bounds the entries of one request, and of all long ones together.
	maxEntries = 500_000
	// A request with no more than fewEntries never waits.
	fewEntries = 1000
	// Frames above largeFrame are decoded one at a time, as entries are counted only afterwards.
	largeFrame = 64 << 10
	// A request that has run for longestTurn is waiting on a broker, and holds back no other.
	longestTurn = 5 * time.Second
)

type longLists struct {
	decoding sync.Mutex
	entries  *semaphore.Weighted
}

// decode returns a request once there is room to serve it. done gives that back.
func (s *session) decode(ctx context.Context, frame []byte) (req wire.Request, done func(), err error) {
	lists := &s.router.longLists
	req, entries, err := s.decodeAndCount(frame)
	if err != nil {
		return req, nil, err
	}
	slots := s.getListingSlots(req.Body)
	if entries <= fewEntries {
		return req, func() {}, s.acquireListingSlot(ctx, slots)
	}
	if slots != nil || !lists.entries.TryAcquire(entries) {
		// It waits as a frame, which is counted, and is decoded again.
		if err := s.acquireListingSlot(ctx, slots); err != nil {
			return wire.Request{}, nil, err
		}
		if err := lists.entries.Acquire(ctx, entries); err != nil {
			return wire.Request{}, nil, err
		}
		req, _, err = s.decodeAndCount(frame)
	}
	release := sync.OnceFunc(func() { lists.entries.Release(entries) })
	overdue := time.AfterFunc(longestTurn, release)
	return req, func() { overdue.Stop(); release() }, err
}

func (s *session) decodeAndCount(frame []byte) (req wire.Request, entries int64, err error) {
	header := wire.ReadHeader(frame)
	if len(frame) > largeFrame {
		s.router.longLists.decoding.Lock()
		defer s.router.longLists.decoding.Unlock()
	}
	// Only records may bring a request above request_bytes.
	if limit := s.weave.config.Limits.RequestBytes; header.Key == kmsg.Produce && len(frame) > limit {
		if records, err := translate.RecordBytes(header, frame); err != nil {
			return req, 0, notRelayed(err, header, "request").Err
		} else if len(frame)-records > limit {
			return req, 0, tooLarge("without its records, a Produce", len(frame)-records, "request_bytes", limit)
		}
	}
	if req, err = wire.DecodeRequest(frame); err != nil || len(frame) <= fewEntries {
		return req, 0, err
	}
	if entries = entriesIn(reflect.ValueOf(req.Body).Elem()); entries > maxEntries {
		return req, 0, fmt.Errorf("a %s request lists more than %d topics, partitions and other entries; split it", header, maxEntries)
	}
	return req, entries, nil
}

func entriesIn(value reflect.Value) (entries int64) {
	switch value.Kind() {
	case reflect.Map: // of unknown tags
		return int64(value.Len())
	case reflect.Struct:
		for i := range value.NumField() {
			entries += entriesIn(value.Field(i))
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return 0
		}
		for i := 0; i < value.Len() && entries <= maxEntries; i++ {
			entries += 1 + entriesIn(value.Index(i))
		}
	default:
	}
	return entries
}
