package proxy

// readiness is what has changed for a socket.
type readiness struct {
	fd                         int
	readable, writable, hungUp bool
}

// polled is what a poller runs. Each system has its own poller, with the same methods.
type polled interface {
	onReady(readiness)
	// onWake follows a call of wake.
	onWake() (stop bool)
}
