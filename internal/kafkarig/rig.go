package kafkarig

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// EnvVar names the directory of a running rig, for Open to attach to.
const EnvVar = "WEAVER_RIG"

const manifestFile = "rig.json"

// Rig is the standard pair of clusters. Both have a broker 0.
type Rig struct {
	London *Cluster // id 1, three brokers
	Tokyo  *Cluster // id 2, one broker, with a tiered store
}

// Open attaches to the rig that WEAVER_RIG names, or else starts one in dir.
func Open(ctx context.Context, dir string) (*Rig, error) {
	if running := os.Getenv(EnvVar); running != "" {
		return Attach(running)
	}
	return Start(ctx, dir)
}

// Start starts the standard rig in dir.
func Start(ctx context.Context, dir string) (*Rig, error) {
	r := new(Rig)
	group, starting := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		r.London, err = StartCluster(starting, dir, Options{Name: "london", ID: 1, Brokers: 3, LogDirs: 2})
		return err
	})
	group.Go(func() (err error) {
		r.Tokyo, err = StartCluster(starting, dir, Options{Name: "tokyo", ID: 2, LogDirs: 2, Tiered: true})
		return err
	})
	err := group.Wait()
	if err == nil {
		err = trainArchive(ctx, r.Tokyo)
	}
	if err == nil {
		err = r.writeManifest(dir)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Attach returns the rig that another process runs in dir. Its brokers cannot
// be stopped from here.
func Attach(dir string) (*Rig, error) {
	r, err := readManifest(dir)
	if err != nil {
		return nil, fmt.Errorf("no rig is running in %s; start one with make rig, or unset %s: %w", dir, EnvVar, err)
	}
	return r, nil
}

// Close kills the clusters, unless another process runs them.
func (r *Rig) Close() {
	for _, c := range []*Cluster{r.London, r.Tokyo} {
		if c != nil {
			c.Close()
		}
	}
}

func (r *Rig) writeManifest(dir string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestFile), text, 0o644)
}

func readManifest(dir string) (*Rig, error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil {
		return nil, err
	}
	r := new(Rig)
	if err := json.Unmarshal(text, r); err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", r.Tokyo.Bootstrap())
	if err != nil {
		return nil, err
	}
	return r, conn.Close()
}

// ClustersYAML returns the clusters section of a weaver config.
func ClustersYAML(clusters ...*Cluster) string {
	text := "clusters:\n"
	for _, c := range clusters {
		text += fmt.Sprintf("  %s: {id: %d, bootstrap: %q}\n", c.Name, c.ID, c.Bootstrap())
	}
	return text
}

// WriteScripts fills dir with kafka-topics.sh and the rest of Kafka's tools.
func WriteScripts(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name := range toolClasses {
		cmd := JVM{}.Tool(context.Background(), name)
		if cmd.Err != nil {
			return cmd.Err
		}
		script := "#!/bin/sh\nexec"
		for _, arg := range cmd.Args {
			script += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		if err := os.WriteFile(filepath.Join(dir, name+".sh"), []byte(script+" \"$@\"\n"), 0o755); err != nil {
			return err
		}
	}
	return nil
}
