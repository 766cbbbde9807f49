package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/topic-weaver/weaver/topicmap"
)

const (
	maxClusterID        = 99
	defaultCatalogTopic = "_weaver_catalog"
	exampleClusters     = `{london: {id: 1, bootstrap: "kafka-a:9092"}}`
)

var clusterName = regexp.MustCompile(`^\w[\w.-]{0,62}$`)

// readClusters returns the bootstrap addresses of all of the clusters.
func (p *parser) readClusters(top fields) (bootstraps []address) {
	v := top.need("clusters", exampleClusters)
	if v.isEmpty() {
		v.fault("clusters is empty; add one, such as %s", exampleClusters)
		return nil
	}
	if v.given() && v.node.Kind == yaml.SequenceNode {
		v.fault("clusters takes names as keys, with no - before them, such as %s", exampleClusters)
		return nil
	}
	entries := v.entries()
	if len(entries) > maxClusterID {
		v.fault("there are %d clusters, and weaver takes at most %d", len(entries), maxClusterID)
		entries = entries[:maxClusterID]
	}
	nameOfID, nameOfAddress := map[topicmap.ClusterID]string{}, map[string]string{}
	for i, entry := range entries {
		if entry.node.Kind != yaml.MappingNode && slices.Contains(topKeys, entry.key) {
			entry.fault("%s is indented as if it were a cluster; move it to the start of its line", entry.key)
			continue
		}
		if !clusterName.MatchString(entry.key) {
			entry.fault("cluster name %q must be up to 63 letters, digits, '.', '_' and '-'", entry.key)
		}
		f := entry.named("cluster "+entry.key).fields("id", "bootstrap", "broker_ids", "tls", "sasl", "cordoned")
		c := Cluster{BrokerIDs: readBrokerIDs(f.get("broker_ids")), TLS: readClientTLS(f.get("tls")), SASL: readLogin(f.get("sasl"))}
		c.Name, c.Cordoned = entry.key, f.get("cordoned").boolean(false)
		c.ID = topicmap.ClusterID(f.need("id", strconv.Itoa(i+1)).integer(0, 1, maxClusterID))
		if other, taken := nameOfID[c.ID]; taken {
			f.get("id").fault("id %d is already that of cluster %s; give each cluster its own", c.ID, other)
			c.ID = 0
		}
		if c.ID == 0 {
			// The cluster stays known, so that the rules that use it add no false faults.
			c.ID = topicmap.ClusterID(-1 - i)
		}
		nameOfID[c.ID] = c.Name

		for _, a := range readBootstrap(f, c) {
			if other, taken := nameOfAddress[strings.ToLower(a.String())]; taken && other != c.Name {
				a.fault("%s is also the address of cluster %s; list each cluster once", a, other)
			}
			nameOfAddress[strings.ToLower(a.String())] = c.Name
			c.Bootstrap, bootstraps = append(c.Bootstrap, a.String()), append(bootstraps, a)
		}
		p.config.Clusters, p.clusterNames = append(p.config.Clusters, c), append(p.clusterNames, c.Name)
	}
	slices.SortFunc(p.config.Clusters, func(a, b Cluster) int { return cmp.Compare(a.ID, b.ID) })
	return bootstraps
}

func readBootstrap(f fields, c Cluster) (addresses []address) {
	for _, word := range f.need("bootstrap", `"kafka-a:9092"`).words() {
		a, ok := word.named("bootstrap address").address("kafka-a:9092")
		switch {
		case !ok:
		case a.port == 0 || isEveryInterface(a.host):
			word.fault("bootstrap address %s needs a broker's host and port, such as kafka-a:9092", word.written())
		default:
			a.checkScheme(c.TLS != nil, c.SASL != nil)
			addresses = append(addresses, a)
		}
	}
	return addresses
}

func readBrokerIDs(v value) (ids []int32) {
	for _, word := range v.words() {
		text := word.text()
		if text == "" {
			continue
		}
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 31)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 31)
		if firstErr != nil || lastErr != nil || last < first {
			word.fault("%s is not a broker ID or a rising range, such as 7 or 100-102", word.written())
			continue
		}
		for id := first; id <= last; id++ {
			if len(ids) == PortsPerCluster {
				word.fault("broker_ids lists over %d brokers, and a cluster has only that many slots", PortsPerCluster)
				return ids
			}
			if slices.Contains(ids, int32(id)) {
				word.fault("broker %d is in broker_ids twice; list each once", id)
				break
			}
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// cluster reads the name of a cluster.
func (v value) cluster() (topicmap.Cluster, bool) {
	name := v.text()
	if name == "" {
		return topicmap.Cluster{}, false
	}
	return v.clusterNamed(name, v.written())
}

func (v value) clusterNamed(name, quoted string) (topicmap.Cluster, bool) {
	for _, c := range v.p.config.Clusters {
		if c.Name == name {
			return c.Cluster, true
		}
	}
	if len(v.p.clusterNames) > 0 {
		v.fault("unknown cluster %s; %s", quoted, suggest(name, v.p.clusterNames))
	}
	return topicmap.Cluster{}, false
}

func (p *parser) exampleCluster() string {
	if len(p.clusterNames) == 0 {
		return "london"
	}
	return p.clusterNames[0]
}

func (p *parser) readCatalog(v value) {
	if !v.given() {
		return
	}
	f := v.fields("cluster", "topic")
	cluster, _ := f.need("cluster", p.exampleCluster()).cluster()
	topic := cmp.Or(f.get("topic").text(), defaultCatalogTopic)
	if err := topicmap.CheckTopicName(topic); err != nil {
		f.get("topic").fault("%s is %v", f.get("topic").written(), err)
	} else if topic == topicmap.SentinelTopic {
		f.get("topic").fault("%s is reserved for rejected transactions; use another name, such as %s", f.get("topic").written(), defaultCatalogTopic)
	}
	p.config.Catalog = &Catalog{Cluster: cluster.ID, Topic: topic}
}

// ClusterName returns the name of the cluster with that ID.
func (c *Config) ClusterName(id topicmap.ClusterID) string {
	for _, cluster := range c.Clusters {
		if cluster.ID == id {
			return cluster.Name
		}
	}
	return fmt.Sprintf("cluster %d", id)
}
