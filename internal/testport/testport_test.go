package testport

import "testing"

func TestBlocksDoNotOverlap(t *testing.T) {
	a, b := Block(t), Block(t)
	if max(a, b)-min(a, b) < Size {
		t.Fatalf("blocks at %d and %d overlap", a, b)
	}
}

func TestABlockWithABusyPortIsNotFree(t *testing.T) {
	base := Block(t)
	l, err := listen(base + 123)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if allFree(base) {
		t.Fatalf("block %d counts as free while %s is in use", base, l.Addr())
	}
}
