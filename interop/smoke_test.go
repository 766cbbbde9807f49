//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestKcatListsWritesAndReads(t *testing.T) {
	t.Parallel()
	w, orders, paymentsOnTokyo := weaveTwoTopics(t, 1)

	listing := output(t, kcatCommand(t, w, "-L"))
	mustContain(t, listing, " 4 brokers:", " 2 topics:", `"`+orders+`"`, `"payments"`)
	for node, port := range map[int]int{1: 100, 101: 101, 201: 102, 2: 200} {
		mustContain(t, listing, fmt.Sprintf("broker %d at 127.0.0.1:%d", node, w.Port+port))
	}

	const text = "one\nthree\ntwo\n"
	for _, topic := range []string{orders, "payments"} {
		write := kcatCommand(t, w, "-P", "-t", topic, "-X", "enable.idempotence=true")
		write.Stdin = strings.NewReader(text)
		output(t, write)
		if got := output(t, kcatCommand(t, w, "-C", "-t", topic, "-e")); got != text {
			t.Errorf("kcat read %q from %s, want %q", got, topic, text)
		}
	}
	if got, want := readValues(t, tokyo, paymentsOnTokyo), strings.Fields(text); !slices.Equal(got, want) {
		t.Errorf("tokyo holds %q, want %q", got, want)
	}
}

func TestJavaToolsSeeOneCluster(t *testing.T) {
	t.Parallel()
	w, orders, paymentsOnTokyo := weaveTwoTopics(t, 1)
	produceValues(t, london, orders, "a", "b", "c")
	produceValues(t, tokyo, paymentsOnTokyo, "d", "e")

	const readPayments = "--topic payments --partition 0 --offset earliest --max-messages 2"
	smallFetches := propertiesFile(t, map[string]string{"fetch.max.bytes": "1", "max.partition.fetch.bytes": "1"})
	tests := []struct {
		tool string
		args []string
		want string
	}{
		{"kafka-cluster", []string{"cluster-id"}, "Cluster ID: weaver\n"},
		{"kafka-get-offsets", nil, orders + ":0:3\npayments:0:2\n"},
		{"kafka-console-consumer", strings.Fields(readPayments), "d\ne\n"},
		// A batch that is larger than the fetch limit must still arrive.
		{"kafka-console-consumer", append(strings.Fields(readPayments), "--command-config", smallFetches), "d\ne\n"},
	}
	for _, tt := range tests {
		t.Run(tt.tool, func(t *testing.T) {
			if got := runTool(t, w, tt.tool, tt.args...); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}
