// Package kafkarig runs real Apache Kafka for tests and benchmarks: KRaft
// clusters on loopback, and Kafka's own Java tools. It gets Kafka with Maven,
// and needs a JDK. It knows nothing of weaver's code.
package kafkarig

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

var (
	//go:embed pom.xml
	pom []byte
	//go:embed release.xml
	releasePOM []byte
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

// classpath returns the class path of JVM.Version.
func classpath(version string) (string, error) {
	pom := pom
	if version != "" {
		pom = bytes.ReplaceAll(releasePOM, []byte("${kafka.version}"), []byte(version))
	}
	return Jars(pom)
}

// Jars returns the class path of what a Maven project depends on, and fetches that on first use.
func Jars(pom []byte) (string, error) {
	dir, err := Cached("kafka", pom, func(dir string) error {
		file := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(file, pom, 0o644); err != nil {
			return err
		}
		return run(context.Background(), "mvn", "--batch-mode", "--quiet", "--file", file, copyDependencies, "-DoutputDirectory=libs")
	})
	if err != nil {
		return "", fmt.Errorf("getting jars, which needs Maven and a JDK (17 or later): %w", err)
	}
	return filepath.Join(dir, "libs", "*"), nil
}

// Cached returns the directory in the user's cache that build made from
// inputs. Of several processes that ask at once, one builds and the others
// wait. A build that fails or is interrupted leaves no result.
func Cached(kind string, inputs []byte, build func(dir string) error) (string, error) {
	dir, err := cacheDir(kind, inputs)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

func cacheDir(kind string, inputs []byte) (string, error) {
	root, err := os.UserCacheDir()
	sum := sha256.Sum256(inputs)
	return filepath.Join(root, "weaver-kafkarig", fmt.Sprintf("%s-%x", kind, sum[:8])), err
}
