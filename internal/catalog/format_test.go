package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/topic-weaver/weaver/topicmap"
)

func tableOf(records []record) *table {
	t := newTable()
	for _, r := range records {
		t.apply(r.key, r.value)
	}
	return t
}

func (t *table) names() map[string]topicmap.Target {
	names := map[string]topicmap.Target{}
	for name := range t.byName {
		names[name] = t.inForce(name).Target
	}
	return names
}

// Catalogues outlive releases, so this file must never change.
func TestFormat1StaysReadable(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	var golden struct {
		Log []struct {
			Key   string
			Value *string
		}
		Names map[string]topicmap.Target
	}
	if err := json.Unmarshal(text, &golden); err != nil {
		t.Fatal(err)
	}
	records := make([]record, len(golden.Log))
	for i, r := range golden.Log {
		if records[i].key = r.Key; r.Value != nil {
			records[i].value = []byte(*r.Value)
		}
	}
	if got := tableOf(records).names(); !maps.Equal(got, golden.Names) {
		t.Errorf("read %v, want %v", got, golden.Names)
	}
	if got := string(encode(golden.Names["orders"])); got != *golden.Log[0].Value {
		t.Errorf("wrote %s, want %s", got, *golden.Log[0].Value)
	}
}

func TestAnUnreadableEntryHoldsItsNameAndLeadsNowhere(t *testing.T) {
	target := topicmap.Target{Cluster: 1, Topic: "orders"}
	for value, isNewer := range map[string]bool{
		`{"version":2,"cluster":1,"topic":"orders"}`:   true,
		`{"version":2,"cluster":[1,2]}`:                true,
		`{"cluster":1,"topic":"orders"}`:               false,
		`{"version":"1","cluster":1,"topic":"orders"}`: false,
		`{"version":1,"topic":"orders"}`:               false,
		`{"version":1,"cluster":1,"topic":"a b"}`:      false,
		`null`: false,
		``:     false,
	} {
		c := &Catalog{table: tableOf([]record{{"orders/a", []byte(value)}, {"orders/b", encode(target)}})}
		entry, held := c.Entry("orders")
		_, leads := c.Lookup("orders")
		_, names := c.NameOf(target)
		if !held || leads || names || entry.Fault == nil || errors.Is(entry.Fault, ErrNewerFormat) != isNewer {
			t.Errorf("%s: held %v, leads %v, names %v, fault %v", value, held, leads, names, entry.Fault)
		}
	}
}

func TestCompactionChangesNoAnswer(t *testing.T) {
	targets := []topicmap.Target{{Cluster: 1, Topic: "a"}, {Cluster: 2, Topic: "a"}, {Cluster: 1, Topic: "b"}}
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 0))
		log := make([]record, 30)
		for i := range log {
			if log[i].key = fmt.Sprintf("%c/%d", 'a'+rng.IntN(3), rng.IntN(3)); rng.IntN(3) > 0 {
				log[i].value = encode(targets[rng.IntN(len(targets))])
			}
		}
		var compacted []record
		for i, r := range log {
			if r.value != nil && !slices.ContainsFunc(log[i+1:], func(later record) bool { return later.key == r.key }) {
				compacted = append(compacted, r)
			}
		}
		old, fresh := tableOf(log), tableOf(compacted)
		if !maps.Equal(old.names(), fresh.names()) {
			t.Fatalf("seed %d: %v became %v", seed, old.names(), fresh.names())
		}
		for _, target := range targets {
			was, _ := old.nameOf(target)
			if is, _ := fresh.nameOf(target); is != was {
				t.Fatalf("seed %d: %v was named %q, and is named %q", seed, target, was, is)
			}
		}
	}
}
