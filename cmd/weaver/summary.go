package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/topicmap"
)

// printSummary writes what a config means, with its defaults filled in.
func printSummary(w io.Writer, cfg *config.Config) {
	listenerTable(cfg).printSection(w)
	clusterTable(cfg).printSection(w)
	for _, view := range cfg.Views {
		printView(w, cfg, view)
	}
	settingTable(cfg).printSection(w)
}

func listenerTable(cfg *config.Config) *table {
	t := newTable("LISTENER", "ADVERTISED AS", "BROKER PORTS", "SECURITY")
	for _, l := range cfg.Listeners {
		security := transport(l.TLS != nil, l.TLS != nil && l.TLS.ClientCA != "")
		if l.IsAnonymous() {
			security = append(security, "anonymous")
		}
		advertised, ports := net.JoinHostPort(l.AdvertiseHost, strconv.Itoa(l.AdvertisePort)), []string{"this one, by SNI"}
		if !l.BySNI() {
			advertised, ports = l.AdvertiseHost, nil
			for _, c := range cfg.Clusters {
				first, last := l.BrokerPortRange(c.ID)
				if c.BrokerIDs != nil {
					last = first + len(c.BrokerIDs) - 1
				}
				ports = append(ports, fmt.Sprintf("%d-%d", first, last))
			}
		}
		t.add(l.Address(), advertised, list(ports), list(append(security, l.SASL...)))
	}
	return t
}

func clusterTable(cfg *config.Config) *table {
	t := newTable("CLUSTER", "ID", "BOOTSTRAP", "SECURITY", "NEW TOPICS")
	for _, c := range cfg.Clusters {
		security := transport(c.TLS != nil, c.TLS != nil && c.TLS.Cert != "")
		if c.SASL != nil {
			security = append(security, describeLogin(c.SASL))
		}
		t.add(c.Name, fmt.Sprint(c.ID), list(c.Bootstrap), list(security), either(c.Cordoned, "no (cordoned)", "yes"))
	}
	return t
}

func transport(tls, mutual bool) []string {
	return []string{either(mutual, "mTLS", either(tls, "TLS", "plaintext"))}
}

func describeLogin(l *config.Login) string {
	if who := cmp.Or(l.Username, l.ClientID); who != "" {
		return l.Mechanism + " as " + who
	}
	return l.Mechanism
}

func printView(w io.Writer, cfg *config.Config, view config.View) {
	spec := view.Map.Spec()
	t := newTable("VIEW", "USERS", "OPERATOR", "OWN LOGINS")
	var logins []string
	for _, id := range slices.Sorted(maps.Keys(view.Credentials)) {
		logins = append(logins, cfg.ClusterName(id)+": "+describeLogin(view.Credentials[id]))
	}
	users := either(slices.Contains(view.Users, "*"), "everyone", list(view.Users))
	t.add(view.Name, users, either(spec.Operator, "yes", "no"), list(logins))
	t.printSection(w)
	topicRuleTable(cfg, spec.Topics).printSection(w)
	homeRuleTable("GROUP", spec.Groups).printSection(w)
	homeRuleTable("TRANSACTION", spec.Transactions).printSection(w)
}

func topicRuleTable(cfg *config.Config, rules []topicmap.Rule) *table {
	t := newTable("TOPIC", "CLUSTER", "NAME THERE", "ALLOW", "COLLISIONS", "CREATE", "RULE")
	for _, r := range rules {
		var collisions string
		var create []string
		choosing := len(r.Clusters) > 1 && !r.Hides()
		if choosing && !r.Catalog && r.Create != topicmap.CreateEvery {
			collisions = r.Collisions.String()
		}
		if choosing && r.Allow.Has(topicmap.Create) {
			for _, p := range r.CreateByConfig {
				create = append(create, fmt.Sprintf("%s if %s", cfg.ClusterName(p.Cluster), describeConfigs(p.When)))
			}
			create = append(create, r.Create.String())
		}
		allow := either(r.Hides(), "hidden", describeAllow(r.Allow.Names()))
		t.add(string(r.Name), r.ClusterNames(), either(r.Catalog, "(catalogue)", string(r.Topic)),
			allow, collisions, strings.Join(create, ", else "), r.Origin)
	}
	return t
}

func describeConfigs(configs map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(configs)) {
		pairs = append(pairs, key+"="+configs[key])
	}
	return strings.Join(pairs, " and ")
}

func homeRuleTable(kind string, rules []topicmap.HomeRule) *table {
	t := newTable(kind, "HOME", "ID THERE", "RULE")
	for _, r := range rules {
		t.add(string(r.Name), r.Cluster.Name, string(r.ID), r.Origin)
	}
	if len(rules) == 0 {
		t.add("*", "none: refused", "", topicmap.DefaultOrigin)
	}
	return t
}

func settingTable(cfg *config.Config) *table {
	t := newTable("SETTING", "VALUE")
	t.add("cluster_id", cfg.ClusterID)
	t.add("http", cmp.Or(cfg.HTTP.Address, "off"))
	t.add("status_page", either(cfg.HTTP.StatusPage, "on", "off"))
	t.add("snapshot", cmp.Or(cfg.Snapshot, "off"))
	if c := cfg.Catalog; c != nil {
		t.add("catalog", c.Topic+" on "+cfg.ClusterName(c.Cluster))
	}
	if len(cfg.Users) > 0 {
		t.add("users", list(slices.Sorted(maps.Keys(cfg.Users))))
	}
	if o := cfg.OAuth; o != nil {
		t.add("oauth", fmt.Sprintf("issuer %s, audience %s, claim %s", o.Issuer, o.Audience, o.Claim))
	}
	l := cfg.Limits
	size := func(bytes int) string { return humanize.IBytes(uint64(bytes)) }
	t.add("size limits", fmt.Sprintf("produce %s, request %s, buffered %s, %d connections",
		size(l.ProduceBytes), size(l.RequestBytes), size(l.BufferedBytes), l.Connections))
	t.add("time limits", fmt.Sprintf("idle %v, stall %v, login %v, shutdown %v", l.Idle, l.Stall, l.Login, l.Shutdown))
	return t
}

func list[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, ", ")
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
