package router

// CreateTopics, CreatePartitions and DeleteTopics are one move: decide about
// each topic, write to the unseen copies that create: every keeps, and then to
// the topic that clients see. As that one goes last, a write that is cut short
// looks undone, and its retry finishes it.

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/topic-weaver/weaver/topicmap"
	"github.com/topic-weaver/weaver/translate"
)

// topicWrites is an admin request on its way through the clusters.
type topicWrites struct {
	*session
	req    kmsg.Request
	resp   kmsg.Response
	send   sender
	dryRun bool
	// settled lists the errors with which a copy says that it needs no write.
	settled []int16
	all     []*topicWrite
}

// topicWrite is one topic of such a request.
type topicWrite struct {
	place
	asked     translate.Topic // with the broker IDs of the place's cluster
	copies    []place
	forCopies translate.Topic // with no broker or topic ID

	verdict
	answer *translate.Topic // the cluster's own, if it stands
}

// step is a topicWrite on one cluster.
type step struct {
	write  *topicWrite
	at     place
	isCopy bool
}

// newTopicWrites places the topics of req, and fails those that need does not allow or that repeat.
func (s *session) newTopicWrites(req kmsg.Request, places []place, need topicmap.Permission) *topicWrites {
	ws := &topicWrites{session: s, req: req, resp: req.ResponseKind(), send: s.write}
	first := map[string]*topicWrite{}
	for topic := range translate.TopicsOf(req).All() {
		w := &topicWrite{place: places[0].needing(need), asked: topic}
		places = places[1:]
		if w.problem == unreachable {
			w.fail(kerr.RequestTimedOut, "%s; try again", s.view.whyUndecided(w.route))
		} else if w.problem != noProblem {
			w.code, w.message = s.failure(w.place, kerr.RequestTimedOut.Code)
		}
		// A broker would refuse a repeat itself, but the two might go to different clusters.
		if earlier := first[w.subject().name]; earlier == nil {
			first[w.subject().name] = w
		} else {
			earlier.fail(kerr.InvalidRequest, "the request names this topic more than once")
			if w.verdict = earlier.verdict; w.id == earlier.id {
				continue
			}
		}
		ws.all = append(ws.all, w)
	}
	return ws
}

func (v *view) whyUndecided(route topicmap.Route) string {
	if route.Rule == nil || !route.Rule.Catalog || len(route.Targets) > 0 {
		return "a cluster that may hold the topic did not answer"
	}
	if entry, _ := v.catalog.Entry(route.Name); entry.Fault != nil {
		return fmt.Sprintf("its catalogue entry cannot be read: %v", entry.Fault)
	}
	return fmt.Sprintf("the catalogue on cluster %s did not answer", v.catalog.Cluster.Name)
}

func (w *topicWrite) fail(code *kerr.Error, format string, args ...any) {
	w.code, w.message, w.answer = code.Code, new(fmt.Sprintf(format, args...)), nil
}

func (w *topicWrite) failSilent(c *cluster) {
	w.fail(kerr.RequestTimedOut, "cluster %s did not answer; try again", c.Name)
}

func (w *topicWrite) failExisting() {
	w.fail(kerr.TopicAlreadyExists, "Topic '%s' already exists.", w.name)
}

// hasSteps reports whether creating the topic takes more than one write.
func (w *topicWrite) hasSteps() bool { return len(w.copies) > 0 || w.route.Rule.Catalog }

// aim sends a write to targets, of which clients see the last.
func (v *view) aim(w *topicWrite, targets []topicmap.Target) {
	for i, target := range targets {
		if c := v.byID[target.Cluster]; i < len(targets)-1 {
			w.copies = append(w.copies, place{name: w.name, route: w.route, cluster: c, topic: target.Topic})
		} else {
			w.cluster, w.topic = c, target.Topic
		}
	}
}

// open returns the writes that have not failed.
func (ws *topicWrites) open() []*topicWrite {
	return slices.DeleteFunc(slices.Clone(ws.all), (*topicWrite).failed)
}

func copySteps(writes []*topicWrite) (steps []step) {
	for _, w := range writes {
		for _, at := range w.copies {
			steps = append(steps, step{w, at, true})
		}
	}
	return steps
}

func ownSteps(writes []*topicWrite) (steps []step) {
	for _, w := range writes {
		steps = append(steps, step{w, w.place, false})
	}
	return steps
}

// rehearse tries the writes that take several steps with validation, a request
// that changes nothing, so that one which would be refused halfway never starts.
func (ws *topicWrites) rehearse(ctx context.Context, validation kmsg.Request, hasSteps func(*topicWrite) bool) {
	writes := slices.DeleteFunc(ws.open(), func(w *topicWrite) bool { return !hasSteps(w) })
	ws.take(ctx, validation, slices.Concat(ownSteps(writes), copySteps(writes)))
	for _, w := range writes {
		w.answer = nil // it is not the answer to the write
	}
}

// perform sends the writes that are still open.
func (ws *topicWrites) perform(ctx context.Context) {
	steps := copySteps(ws.open())
	for i, code := range ws.take(ctx, ws.req, steps) {
		ws.audit(ws.req, steps[i].at.subject(), code, zap.Bool("copy", true), flag("validate_only", ws.dryRun))
	}
	ws.take(ctx, ws.req, ownSteps(ws.open()))
}

// take sends the steps, one request to each cluster, and returns their error codes.
func (ws *topicWrites) take(ctx context.Context, req kmsg.Request, steps []step) []int16 {
	type key struct {
		cluster *cluster
		name    string
	}
	var parts []*part
	for _, st := range steps {
		i := slices.IndexFunc(parts, func(p *part) bool { return p.cluster == st.at.cluster })
		if i < 0 {
			i, parts = len(parts), append(parts, &part{cluster: st.at.cluster})
		}
		topic := st.write.asked
		if st.isCopy {
			topic = st.write.forCopies
		}
		parts[i].topics, parts[i].places = append(parts[i].topics, topic), append(parts[i].places, st.at)
	}
	answers := map[key]translate.Topic{}
	for i, sent := range inParallel(parts, func(p *part) (kmsg.Response, error) { return p.send(ctx, req, ws.send) }) {
		if sent.err != nil {
			ws.callFailure(parts[i].cluster, req, sent.err, 0)
			continue
		}
		for topic := range translate.TopicsOf(sent.value).Take().All() {
			name, _ := topic.Name()
			answers[key{parts[i].cluster, name}] = topic
		}
		ws.resp = merge(sent.value, ws.resp)
	}
	codes := make([]int16, len(steps))
	for i, st := range steps {
		answer, ok := answers[key{st.at.cluster, st.at.name}]
		var message *string
		if codes[i] = kerr.RequestTimedOut.Code; ok {
			codes[i], message = answer.Outcome()
		}
		switch w := st.write; {
		case w.failed(): // the first failure stands
		case st.isCopy && codes[i] != 0 && !slices.Contains(ws.settled, codes[i]):
			w.code, w.message, w.answer = codes[i], copyFailure(st.at.cluster, codes[i], message), nil
		case st.isCopy:
		case ok:
			w.code, w.message, w.answer = codes[i], message, &answer
		default:
			w.failSilent(st.at.cluster)
		}
	}
	return codes
}

func copyFailure(c *cluster, code int16, message *string) *string {
	why := outcomeOf(code)
	if message != nil && *message != "" {
		why = *message
	}
	return new(fmt.Sprintf("for the copy on cluster %s: %s; the topic itself is unchanged, and a retry completes the work", c.Name, why))
}

// respond audits each write, and answers in the order of the request.
func (ws *topicWrites) respond() kmsg.Response {
	answered := translate.TopicsOf(ws.resp)
	waits := ws.req.(kmsg.TimeoutRequest).Timeout() > 0
	for _, w := range ws.all {
		// To a client that does not wait, a timeout says that the write has begun: librdkafka reports success.
		if !waits && w.answer == nil && w.code == kerr.RequestTimedOut.Code {
			w.code = kerr.BrokerNotAvailable.Code
		}
		ws.audit(ws.req, w.subject(), w.code, flag("validate_only", ws.dryRun))
		if w.answer != nil {
			answered.Append(*w.answer)
		} else {
			answered.Fail(w.asked, w.code, w.message)
		}
	}
	return ws.resp
}
