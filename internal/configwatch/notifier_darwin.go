package configwatch

// notifier reports nothing, as kqueue has no event for a close.
type notifier struct{}

func newNotifier(string) *notifier { return &notifier{} }

func (*notifier) readEvents(last fileEvent) (event fileEvent, hasEvent bool) { return last, false }

func (*notifier) close() {}
