package catalog

import (
	"context"
	"fmt"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/topicmap"
)

// Editor changes entries for an operator. It never touches the topics that they name.
type Editor struct {
	*Catalog
	Config *config.Config
	// Exists asks a topic's cluster about it.
	Exists func(context.Context, topicmap.Target) (bool, error)
}

// Put makes a name lead to a topic. It refuses to repoint a name whose topic
// exists, as clients would keep their positions in the other log.
func (e Editor) Put(ctx context.Context, name string, target topicmap.Target) error {
	if err := e.checkShown(name, target); err != nil {
		return err
	}
	if other, ok := e.NameOf(target); ok && other != name {
		return fmt.Errorf("%s is already named %q, and a topic has only one name; delete that entry first", e.Describe(target), other)
	}
	standing := e.Standing(name)
	if len(standing) > 0 {
		old := standing[0]
		if old.Fault != nil {
			return fmt.Errorf("%q has an entry that cannot be read: %w", name, old.Fault)
		}
		if old.Target == target {
			return nil
		}
		if inUse, err := e.Exists(ctx, old.Target); err != nil {
			return fmt.Errorf("cannot tell whether %q is in use as %s: %w", name, e.Describe(old.Target), err)
		} else if inUse {
			return fmt.Errorf("%q is in use as %s, and its clients would keep their positions in another log; stop them, run weaver catalog delete %s, and put it again",
				name, e.Describe(old.Target), name)
		}
	}
	if err := e.Withdraw(ctx, standing); err != nil {
		return err
	}
	if err := e.Claim(ctx, map[string]topicmap.Target{name: target}); err != nil {
		return err
	}
	if inForce, _ := e.Lookup(name); inForce != target {
		return fmt.Errorf("%q was given another entry just now; see weaver catalog list", name)
	}
	return nil
}

// Delete removes a name's entry, and returns it.
func (e Editor) Delete(ctx context.Context, name string) (Entry, error) {
	standing := e.Standing(name)
	if len(standing) == 0 {
		return Entry{}, fmt.Errorf("%q has no entry; see weaver catalog list", name)
	}
	return standing[0], e.Withdraw(ctx, standing)
}

// Describe names a topic for people.
func (e Editor) Describe(t topicmap.Target) string {
	return fmt.Sprintf("topic %s on %s", t.Topic, e.Config.ClusterName(t.Cluster))
}

// checkShown refuses an entry that every view would ignore.
func (e Editor) checkShown(name string, target topicmap.Target) error {
	for _, text := range []string{name, target.Topic} {
		if err := topicmap.CheckTopicName(text); err != nil {
			return fmt.Errorf("%q is %w", text, err)
		}
	}
	fault := fmt.Errorf("no rule with catalog: true decides %q; add one under topics, above any other that matches it", name)
	for _, view := range e.Config.Views {
		rule := view.Map.RuleFor(name)
		if rule == nil || !rule.Catalog {
			continue
		}
		if _, ok := view.Map.WithCatalog(proposal{name, target}).Route(name); ok {
			return nil
		}
		if _, ok := rule.Cluster(target.Cluster); !ok {
			fault = fmt.Errorf("%v reaches only %s; add %s to its clusters", rule, rule.ClusterNames(), e.Config.ClusterName(target.Cluster))
		} else {
			fault = fmt.Errorf("%v cannot show %s, which is internal, hidden or named by another rule", rule, e.Describe(target))
		}
	}
	return fault
}

// proposal is a catalogue of one entry.
type proposal struct {
	name   string
	target topicmap.Target
}

func (p proposal) Lookup(name string) (topicmap.Target, bool) { return p.target, name == p.name }
func (p proposal) NameOf(t topicmap.Target) (string, bool)    { return p.name, t == p.target }
