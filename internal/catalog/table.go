package catalog

import (
	"slices"

	"github.com/topic-weaver/weaver/topicmap"
)

// table is the entries that stand after some part of the log. Each list is in
// the log's order, which compaction keeps.
type table struct {
	byName   map[string][]*Entry
	byTarget map[topicmap.Target][]*Entry
}

func newTable() *table {
	return &table{byName: map[string][]*Entry{}, byTarget: map[topicmap.Target][]*Entry{}}
}

// apply takes the log's next record, and returns its entry unless it is a tombstone.
func (t *table) apply(key string, value []byte) *Entry {
	name := nameIn(key)
	if i := slices.IndexFunc(t.byName[name], func(e *Entry) bool { return e.key == key }); i >= 0 {
		old := t.byName[name][i]
		remove(t.byName, name, old)
		remove(t.byTarget, old.Target, old)
	}
	if value == nil {
		return nil
	}
	entry := &Entry{Name: name, key: key}
	t.byName[name] = append(t.byName[name], entry)
	if entry.Target, entry.Fault = decode(value); entry.Fault == nil {
		t.byTarget[entry.Target] = append(t.byTarget[entry.Target], entry)
	}
	return entry
}

func remove[Key comparable](lists map[Key][]*Entry, key Key, entry *Entry) {
	if lists[key] = slices.DeleteFunc(lists[key], func(e *Entry) bool { return e == entry }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// inForce returns nil if the name has no entry.
func (t *table) inForce(name string) *Entry {
	if entries := t.byName[name]; len(entries) > 0 {
		return entries[0]
	}
	return nil
}

// nameOf gives a topic to which several names lead the earliest of them.
func (t *table) nameOf(target topicmap.Target) (string, bool) {
	for _, entry := range t.byTarget[target] {
		if t.inForce(entry.Name) == entry {
			return entry.Name, true
		}
	}
	return "", false
}
