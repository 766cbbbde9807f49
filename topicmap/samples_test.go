package topicmap

import (
	"slices"
	"testing"
)

func TestSamplesCoverWhereTwoListsOverlap(t *testing.T) {
	got := Samples([]Pattern{"orders", "audit-*", "*.v1"}, []Pattern{"*-asia", "audit-eu-*", "ml.*.v2"})
	want := []Pattern{"*-asia", "*.v1", "audit-*", "audit-*-asia", "audit-eu-*", "audit-eu-*.v1", "ml.*.v2", "orders"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
