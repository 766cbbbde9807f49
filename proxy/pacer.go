package proxy

import (
	"slices"
	"time"
)

const (
	maxPacedJobs = 32
	// A job that has run this long is waiting on a broker.
	jobYouth = 10 * time.Millisecond
)

// pacer spreads a burst of jobs over time. When thousands of clients start at
// once, running all of their jobs together is no faster, and takes a
// goroutine's memory for each.
type pacer struct {
	loop *loop
	// mixed is set if the jobs wait on different brokers, so that one that has
	// waited a while must no longer hold back the others.
	mixed   bool
	running []pacedJob
	waiting []*Conn
	timed   bool
}

type pacedJob struct {
	conn    *Conn
	started time.Time
}

func (l *loop) pacer(lane Lane) *pacer {
	if l.pacers[lane] == nil {
		l.pacers[lane] = &pacer{loop: l, mixed: lane == 0}
	}
	return l.pacers[lane]
}

func (p *pacer) submit(c *Conn) {
	p.waiting = append(p.waiting, c)
	p.admit()
}

func (p *pacer) done(c *Conn) {
	p.running = slices.DeleteFunc(p.running, func(job pacedJob) bool { return job.conn == c })
	p.admit()
}

func (p *pacer) admit() {
	now := time.Now()
	if p.mixed {
		p.running = slices.DeleteFunc(p.running, func(job pacedJob) bool { return now.Sub(job.started) >= jobYouth })
	}
	for len(p.waiting) > 0 && len(p.running) < maxPacedJobs {
		c := p.waiting[0]
		p.waiting[0], p.waiting = nil, p.waiting[1:]
		if c.phase < flushing {
			p.running = append(p.running, pacedJob{c, now})
			c.runJob(p)
		}
	}
	if p.mixed && len(p.waiting) > 0 && !p.timed {
		p.timed = true
		time.AfterFunc(jobYouth, func() {
			p.loop.post(func() {
				p.timed = false
				p.admit()
			})
		})
	}
}
