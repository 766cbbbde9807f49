package catalog

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/topic-weaver/weaver/topicmap"
)

// formatVersion changes only when a reader that ignored the change would be
// wrong. docs/creating-topics.md describes the format.
const formatVersion = 1

// ErrNewerFormat is wrapped by the fault of an entry that a later release wrote.
var ErrNewerFormat = errors.New("upgrade weaver")

// Entry is one record's claim to a name. Of those that stand, the earliest is
// in force. Each has a key of its own, as compaction would otherwise keep the
// latest, and an instance that had acted on an earlier one would be wrong.
type Entry struct {
	Name   string
	Target topicmap.Target
	// Fault says why the entry cannot be read. It then has no target, and still holds its name.
	Fault error

	key string
}

type valueV1 struct {
	Version int                `json:"version"`
	Cluster topicmap.ClusterID `json:"cluster"`
	Topic   string             `json:"topic"`
}

func newKey(name string) string { return name + "/" + rand.Text() }

func nameIn(key string) string {
	name, _, _ := strings.Cut(key, "/")
	return name
}

func encode(target topicmap.Target) []byte {
	value, _ := json.Marshal(valueV1{formatVersion, target.Cluster, target.Topic}) // such fields cannot fail
	return value
}

func decode(value []byte) (topicmap.Target, error) {
	// The version is read alone, as a later one may give the other fields other types.
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(value, &header); err != nil || header.Version < 1 {
		return topicmap.Target{}, errors.New("it is not a JSON object with a version")
	}
	if header.Version > formatVersion {
		return topicmap.Target{}, fmt.Errorf("it has format version %d, and this release reads up to %d; %w", header.Version, formatVersion, ErrNewerFormat)
	}
	var v valueV1
	if err := json.Unmarshal(value, &v); err != nil || v.Cluster < 1 || topicmap.CheckTopicName(v.Topic) != nil {
		return topicmap.Target{}, errors.New("it lacks a cluster's id or a legal topic")
	}
	return topicmap.Target{Cluster: v.Cluster, Topic: v.Topic}, nil
}
