package federation

// Estimated sizes in bytes, without the contents of strings and slices.
const (
	memberOverheadBytes = 512
	pieceOverheadBytes  = 128
	topicOverheadBytes  = 64
	stringHeaderBytes   = 16
	partitionBytes      = 4
)

// EstimateSize returns the number of bytes that the member retains.
func (m *Member) EstimateSize() int {
	size := memberOverheadBytes + len(m.subscription.Regex) + estimateNamesSize(m.subscription.Names) + m.told.estimateSize()
	for _, field := range []*string{m.profile.InstanceID, m.profile.RackID, m.profile.ServerAssignor} {
		if field != nil {
			size += len(*field)
		}
	}
	for _, names := range m.placement.Topics {
		size += estimateNamesSize(names)
	}
	for _, p := range m.pieces {
		size += pieceOverheadBytes + p.assigned.estimateSize()
	}
	return size
}

func estimateNamesSize(names []string) (size int) {
	for _, name := range names {
		size += stringHeaderBytes + len(name)
	}
	return size
}

func (ps partitions) estimateSize() (size int) {
	for _, numbers := range ps {
		size += topicOverheadBytes + partitionBytes*len(numbers)
	}
	return size
}
