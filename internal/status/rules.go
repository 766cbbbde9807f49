package status

import (
	"fmt"
	"slices"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/router"
	"github.com/topic-weaver/weaver/topicmap"
)

type rules struct {
	Topics       []rule `json:"topics"`
	Groups       []rule `json:"groups"`
	Transactions []rule `json:"transactions"`
}

// rule has the shape of a router.TopicReport, so that the page draws both alike.
type rule struct {
	Name   topicmap.Pattern `json:"name"`
	Copies []router.Copy    `json:"copies"`
	Allow  []string         `json:"allow,omitempty"`
	Rule   string           `json:"rule"`
	Note   string           `json:"note,omitempty"`
}

func rulesOf(cfg *config.Config, viewName string) (rules, error) {
	i := slices.IndexFunc(cfg.Views, func(v config.View) bool { return v.Name == viewName })
	if i < 0 {
		return rules{}, fmt.Errorf("there is no view %q", viewName)
	}
	spec := cfg.Views[i].Map.Spec()
	return rules{each(spec.Topics, topicRule), each(spec.Groups, homeRule), each(spec.Transactions, homeRule)}, nil
}

func each[Rule any](written []Rule, convert func(Rule) rule) []rule {
	converted := make([]rule, len(written))
	for i, r := range written {
		converted[i] = convert(r)
	}
	return converted
}

func topicRule(r topicmap.Rule) rule {
	drawn := rule{Name: r.Name, Copies: []router.Copy{}, Allow: r.Allow.Names(), Rule: r.String()}
	switch {
	case r.Hides():
		drawn.Note = "hidden"
		return drawn
	case r.Catalog:
		drawn.Note = "catalogue"
	case len(r.Clusters) > 1 && r.Allow.Has(topicmap.Create):
		drawn.Note = "create: " + r.Create.String()
	}
	for _, c := range r.Clusters {
		drawn.Copies = append(drawn.Copies, router.Copy{Cluster: c.Name, Topic: string(r.Topic)})
	}
	return drawn
}

func homeRule(r topicmap.HomeRule) rule {
	return rule{Name: r.Name, Copies: []router.Copy{{Cluster: r.Cluster.Name, Topic: string(r.ID)}}, Rule: r.String()}
}
