package config

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Load reads and checks a file, and the certificates and secret files that it
// names. If the content is at fault, the error is Faults.
func Load(path string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	return (&parser{filename: path, readFiles: true}).parse(data)
}

// Parse is Load for content that is already read. It opens no file, so it does
// not notice one that is missing. Paths are relative to filename.
func Parse(filename string, data []byte) (*Config, error) {
	return (&parser{filename: filename}).parse(data)
}

// parser builds one Config, and gathers the faults that it meets.
type parser struct {
	filename  string
	flagOf    map[*yaml.Node]string // set if the nodes were made from flags
	readFiles bool

	root   *yaml.Node
	config Config
	faults Faults

	clusterNames []string
	ports        []portClaim
}

func (p *parser) parse(data []byte) (*Config, error) {
	root, err := parseYAML(p.filename, data)
	if err != nil {
		return nil, err
	}
	return p.build(root)
}

var topKeys = []string{
	"listeners", "http", "status_page", "cluster_id", "snapshot",
	"clusters", "catalog", "topics", "groups", "transactions", "operator", "users", "oauth", "views", "limits",
}

func (p *parser) build(root *yaml.Node) (*Config, error) {
	p.root = root
	top := value{p, "the file", root, root}.fields(topKeys...)

	c := &p.config
	c.ClusterID = cmp.Or(top.get("cluster_id").text(), "weaver")
	if snapshot := top.get("snapshot"); !snapshot.given() || !snapshot.isOff() {
		c.Snapshot = cmp.Or(snapshot.path(), DefaultSnapshot)
		if slices.Contains([]string{"on", "true", "yes", "no"}, strings.ToLower(snapshot.text())) {
			snapshot.fault("snapshot is off, or the path of a file, such as /var/lib/weaver/topology")
		}
	}
	c.Limits = readLimits(top.get("limits"))
	bootstraps := p.readClusters(top)
	p.readCatalog(top.get("catalog"))
	p.readUsers(top.get("users"))
	p.readOAuth(top.get("oauth"))
	p.readListeners(top)
	p.readHTTP(top)
	p.checkPorts(bootstraps)
	p.readViews(top)

	if len(p.faults) > 0 {
		return nil, inOrder(p.faults)
	}
	c.Warnings = inOrder(c.Warnings)
	config := *c // a copy, so that the parser and its nodes can be freed
	return &config, nil
}

// inOrder sorts by line, and drops the repeats that come of reading a value twice.
func inOrder(faults []Fault) Faults {
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	seen := map[Fault]bool{}
	return slices.DeleteFunc(faults, func(f Fault) bool {
		repeat := seen[f]
		seen[f] = true
		return repeat
	})
}

func (p *parser) faultAt(n *yaml.Node, format string, args ...any) Fault {
	return Fault{cmp.Or(p.flagOf[n], p.filename), n.Line, fmt.Sprintf(format, args...)}
}

// origin places a rule. It omits the directory, as refusals carry it to clients.
func (v value) origin() string { return position(filepath.Base(v.p.filename), v.at.Line) }

// setting picks the spelling of a fix that suits where the config came from.
func (p *parser) setting(inFile, asFlag string) string {
	if p.flagOf != nil {
		return asFlag
	}
	return inFile
}
