package snapshot

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

var (
	goldenTime     = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC)
	goldenTopology = &Topology{Clusters: []Cluster{{
		ID: 2, Bootstrap: []string{"kafka-b:9092"}, KafkaID: "tokyo-cluster", Brokers: []int32{0, 1},
		Topics: []Topic{{Name: "payments-v2", ID: []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, Epochs: []int32{4, 0, 7}}},
		Views:  map[string][]Topic{"analytics": {}},
	}}}
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Every later release must read this file, so it is never rewritten.
func TestFormat1(t *testing.T) {
	golden := read(t, "testdata/format1")
	got, written, err := Decode(golden)
	if err != nil || !written.Equal(goldenTime) || !reflect.DeepEqual(got, goldenTopology) {
		t.Errorf("read %+v of %v, and the error %v", got, written, err)
	}
	if encoded := Encode(goldenTopology, goldenTime); !bytes.Equal(encoded, golden) {
		t.Errorf("wrote:\n%s", encoded)
	}
}

// Like format1, this file is never rewritten.
func TestFormat1WithPins(t *testing.T) {
	expected := &Topology{Clusters: []Cluster{goldenTopology.Clusters[0]}, Pins: map[string][]Pin{
		"default": {{Name: "payments", Cluster: 2, Topic: "payments-v2", ID: goldenTopology.Clusters[0].Topics[0].ID, Exclusive: true}},
	}}
	expected.Clusters[0].Listed, expected.Clusters[0].ListedViews = true, []string{"analytics"}
	golden := read(t, "testdata/format1-pins")
	actual, _, err := Decode(golden)
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("read %+v, and the error %v", actual, err)
	}
	if encoded := Encode(expected, goldenTime); !bytes.Equal(encoded, golden) {
		t.Errorf("wrote:\n%s", encoded)
	}
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	golden := read(t, "testdata/format1")
	for i := range golden {
		changed := bytes.Clone(golden)
		changed[i] ^= 1
		for _, data := range [][]byte{golden[:i], changed} {
			if _, _, err := Decode(data); err == nil {
				t.Fatalf("accepted:\n%s", data)
			}
		}
	}
}

func TestALaterFormatIsNamed(t *testing.T) {
	if _, _, err := Decode([]byte("weaver-topology 2 2027-01-02T10:00:00Z\n")); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestAReaderNeverSeesHalfAWrite(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "topology")
	if err := Write(path, goldenTopology); err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < 20 && err == nil; i++ {
			err = Write(path, goldenTopology)
		}
		done <- err
	}()
	for {
		if _, _, err := Decode(read(t, path)); err != nil {
			t.Error(err)
		}
		select {
		case err := <-done:
			if left, _ := os.ReadDir(dir); err != nil || len(left) != 1 {
				t.Errorf("the writes left %v, and the error %v", left, err)
			}
			return
		default:
		}
	}
}

func TestOnlyASnapshotIsReplaced(t *testing.T) {
	for content, replaced := range map[string]bool{
		"":                            true,
		"weaver-top":                  true,
		"weaver-topology 1 cut short": true,
		"clusters: {}\n":              false,
	} {
		path := filepath.Join(t.TempDir(), "topology")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Write(path, goldenTopology)
		if kept := string(read(t, path)) == content; kept == replaced || (err == nil) != replaced {
			t.Errorf("a file that held %q: kept is %v, with the error %v", content, kept, err)
		}
	}
	if err := Write(t.TempDir(), goldenTopology); err == nil || !strings.Contains(err.Error(), "is not a snapshot") {
		t.Errorf("a directory: got %v", err)
	}
}
