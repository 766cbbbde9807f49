package kafkarig

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A class data archive holds the classes that one run of a tool loaded, already
// parsed and verified. Most of them are the client library's, so one archive
// speeds up the start of every tool.
const archiveKind, archiveFile = "archive", "classes.jsa"

// archiveInputs names what an archive is only valid for: the JVM and the jars.
var archiveInputs = sync.OnceValues(func() ([]byte, error) {
	version, err := Command(context.Background(), "java", "--full-version").Output()
	return slices.Concat(version, pom), err
})

// trainArchive makes the archive, if there is none, from a run against a cluster.
func trainArchive(ctx context.Context, c *Cluster) error {
	inputs, err := archiveInputs()
	if err != nil {
		return err
	}
	_, err = Cached(archiveKind, inputs, func(dir string) error {
		jvm := JVM{Flags: []string{"-XX:ArchiveClassesAtExit=" + filepath.Join(dir, archiveFile)}}
		return Run(jvm.Tool(ctx, "kafka-topics", "--bootstrap-server", c.Bootstrap(), "--describe"))
	})
	return err
}

// archiveFlags returns the JVM flags that use the archive, once it exists.
func archiveFlags() []string {
	inputs, err := archiveInputs()
	if err != nil {
		return nil
	}
	dir, err := cacheDir(archiveKind, inputs)
	if err != nil {
		return nil
	}
	file := filepath.Join(dir, archiveFile)
	if _, err := os.Stat(file); err != nil {
		return nil
	}
	return []string{"-XX:SharedArchiveFile=" + file}
}
