package translate_test

import (
	"testing"

	"github.com/topic-weaver/weaver/translate"
)

func TestConfigsThatNameBrokers(t *testing.T) {
	const throttled = "leader.replication.throttled.replicas"
	c := translate.For(2)
	for _, tt := range []struct{ name, key, virtual, backend string }{
		{"brokers change and partitions do not", throttled, "1:2,2:102", "1:0,2:1"},
		{"followers too", "follower.replication.throttled.replicas", "0:202", "0:2"},
		{"all replicas", throttled, "*", "*"},
		{"no replicas", throttled, "", ""},
		{"another key is left alone", "retention.ms", "1:2", "1:2"},
	} {
		if got, err := c.ConfigToBackend(tt.key, &tt.virtual); err != nil || *got != tt.backend {
			t.Errorf("%s: to backend gives %v, %v; want %q", tt.name, got, err, tt.backend)
		}
		if got := c.ConfigToVirtual(tt.key, &tt.backend); *got != tt.virtual {
			t.Errorf("%s: to virtual gives %q, want %q", tt.name, *got, tt.virtual)
		}
	}
	for _, bad := range []string{"0:1", "0:2,0:101", "0", "0:-98", "0:x", "x:2", "0:4294967298"} {
		if got, err := c.ConfigToBackend(throttled, &bad); err == nil {
			t.Errorf("%q is accepted as %q", bad, *got)
		}
	}
	if got, err := c.ConfigToBackend(throttled, nil); got != nil || err != nil || c.ConfigToVirtual(throttled, nil) != nil {
		t.Error("null does not stay null")
	}
}
