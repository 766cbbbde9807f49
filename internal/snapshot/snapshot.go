// Package snapshot reads and writes the file that keeps the clusters' last
// known topology. docs/operations.md describes the format, which later
// releases must go on reading.
package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	formatVersion = 1
	magic         = "weaver-topology "
	header        = magic + "%d %s\n"
)

// Topology is the content of a snapshot.
type Topology struct {
	Clusters []Cluster `json:"clusters"`
	// Pins holds each view's pins, by the view's name.
	Pins map[string][]Pin `json:"pins,omitempty"`
}

// Pin is the backend topic to which a virtual name was resolved.
type Pin struct {
	Name      string `json:"name"`
	Cluster   int32  `json:"cluster"`
	Topic     string `json:"topic"`
	ID        []byte `json:"id"`
	Exclusive bool   `json:"exclusive"` // no other cluster of the rule had the topic
}

// Cluster holds no broker's address, which may be another's by the next start.
type Cluster struct {
	ID        int32    `json:"id"`
	Bootstrap []string `json:"bootstrap"`
	KafkaID   string   `json:"kafka_id"`
	Brokers   []int32  `json:"brokers"`
	Topics    []Topic  `json:"topics"`
	// Views holds the topics as seen by the views that have a login of their own.
	Views map[string][]Topic `json:"views,omitempty"`
	// Listed is set if Topics is a full listing, so that other topics were absent.
	Listed bool `json:"listed,omitempty"`
	// ListedViews names the entries of Views that are full listings.
	ListedViews []string `json:"listed_views,omitempty"`
}

// Topic is in its cluster's own terms.
type Topic struct {
	Name   string  `json:"name"`
	ID     []byte  `json:"id"`
	Epochs []int32 `json:"leader_epochs"` // one for each partition
}

// Encode returns the content of the file.
func Encode(t *Topology, written time.Time) []byte {
	body, _ := json.Marshal(t) // nothing in a Topology can fail
	data := fmt.Appendf(nil, header+"%s\n", formatVersion, written.UTC().Format(time.RFC3339), body)
	return append(data, footer(data)...)
}

func footer(data []byte) []byte { return fmt.Appendf(nil, "sha256 %x\n", sha256.Sum256(data)) }

// Decode checks and reads the content of a file.
func Decode(data []byte) (t *Topology, written time.Time, err error) {
	var version int
	var when string
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	if _, err := fmt.Sscanf(string(first)+"\n", header, &version, &when); err != nil {
		return nil, written, errors.New("it does not start as a topology snapshot does")
	}
	if version != formatVersion {
		return nil, written, fmt.Errorf("it has format %d, and this release reads format %d", version, formatVersion)
	}
	body, last, _ := bytes.Cut(rest, []byte("\n"))
	if !bytes.Equal(last, footer(data[:len(data)-len(last)])) {
		return nil, written, errors.New("it is incomplete or damaged: the checksum does not match")
	}
	if written, err = time.Parse(time.RFC3339, when); err != nil {
		return nil, written, err
	}
	t = &Topology{}
	if err := json.Unmarshal(body, t); err != nil {
		return nil, written, err
	}
	return t, written, nil
}

// Write replaces the file in one step, so a crash leaves the old one or the new.
func Write(path string, t *Topology) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(Encode(t, time.Now()))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// checkReplaceable keeps a mistaken path, such as the config's own or /dev/null, from being destroyed.
func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		data, err := os.ReadFile(path)
		if err != nil || strings.HasPrefix(magic, string(data[:min(len(data), len(magic))])) {
			return err
		}
	}
	return fmt.Errorf("%s is not a snapshot, so it is left as it is", path)
}
