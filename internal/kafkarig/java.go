package kafkarig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const toolsPackage = "org.apache.kafka.tools."

// toolClasses maps the names of Kafka's scripts to their main classes.
var toolClasses = map[string]string{
	"kafka-acls":                      toolsPackage + "AclCommand",
	"kafka-broker-api-versions":       toolsPackage + "BrokerApiVersionsCommand",
	"kafka-client-metrics":            toolsPackage + "ClientMetricsCommand",
	"kafka-cluster":                   toolsPackage + "ClusterTool",
	"kafka-configs":                   toolsPackage + "ConfigCommand",
	"kafka-console-consumer":          toolsPackage + "consumer.ConsoleConsumer",
	"kafka-console-producer":          toolsPackage + "ConsoleProducer",
	"kafka-console-share-consumer":    toolsPackage + "consumer.ConsoleShareConsumer",
	"kafka-consumer-groups":           toolsPackage + "consumer.group.ConsumerGroupCommand",
	"kafka-consumer-perf-test":        toolsPackage + "ConsumerPerformance",
	"kafka-delegation-tokens":         toolsPackage + "DelegationTokenCommand",
	"kafka-delete-records":            toolsPackage + "DeleteRecordsCommand",
	"kafka-dump-log":                  toolsPackage + "DumpLogSegments",
	"kafka-e2e-latency":               toolsPackage + "EndToEndLatency",
	"kafka-features":                  toolsPackage + "FeatureCommand",
	"kafka-get-offsets":               toolsPackage + "GetOffsetShell",
	"kafka-groups":                    toolsPackage + "GroupsCommand",
	"kafka-leader-election":           toolsPackage + "LeaderElectionCommand",
	"kafka-log-dirs":                  toolsPackage + "LogDirsCommand",
	"kafka-metadata-quorum":           toolsPackage + "MetadataQuorumCommand",
	"kafka-producer-perf-test":        toolsPackage + "ProducerPerformance",
	"kafka-reassign-partitions":       toolsPackage + "reassign.ReassignPartitionsCommand",
	"kafka-share-consumer-perf-test":  toolsPackage + "ShareConsumerPerformance",
	"kafka-share-groups":              toolsPackage + "consumer.group.ShareGroupCommand",
	"kafka-storage":                   "kafka.tools.StorageTool",
	"kafka-streams-application-reset": toolsPackage + "StreamsResetter",
	"kafka-streams-groups":            toolsPackage + "streams.StreamsGroupCommand",
	"kafka-topics":                    toolsPackage + "TopicCommand",
	"kafka-transactions":              toolsPackage + "TransactionsCommand",
	"kafka-verifiable-consumer":       toolsPackage + "VerifiableConsumer",
	"kafka-verifiable-producer":       toolsPackage + "VerifiableProducer",
	"kafka-verifiable-share-consumer": toolsPackage + "VerifiableShareConsumer",
}

// JVM says how Java is run. The zero value starts quickly and stays small, so
// that a dozen fit on two cores.
type JVM struct {
	// Version picks a release of Kafka, such as 3.9.1: its broker, clients, Connect
	// and MirrorMaker. The default is the rig's own, with all of the tools.
	Version string
	// FullJIT gives up the quick start for peak speed, as benchmarks need.
	FullJIT bool
	// LogLevel is that of Kafka's own log, on standard error. The default is warn.
	LogLevel string
	// Flags come last, so they override the rig's.
	Flags []string
}

// Tool returns the command for one of Kafka's tools, such as kafka-topics.
// Like any other fault, a missing JDK shows when the command is run.
func (j JVM) Tool(ctx context.Context, name string, args ...string) *exec.Cmd {
	class, ok := toolClasses[name]
	if !ok {
		return failed(ctx, fmt.Errorf("kafkarig has no tool named %q", name))
	}
	return j.Class(ctx, class, args...)
}

// Class returns the command for a main class in Kafka's jars.
func (j JVM) Class(ctx context.Context, class string, args ...string) *exec.Cmd {
	jars, err := classpath(j.Version)
	if err != nil {
		return failed(ctx, err)
	}
	return j.command(ctx, jars, class, args)
}

// Program returns the command for a main class among the .java files in
// sourceDir, which are compiled against Kafka's jars when they have changed.
func (j JVM) Program(ctx context.Context, sourceDir, class string, args ...string) *exec.Cmd {
	jars, err := classpath(j.Version)
	if err != nil {
		return failed(ctx, err)
	}
	classes, err := Compile(ctx, jars, sourceDir)
	if err != nil {
		return failed(ctx, err)
	}
	return j.command(ctx, jars+string(os.PathListSeparator)+classes, class, args)
}

func (j JVM) command(ctx context.Context, classpath, class string, args []string) *exec.Cmd {
	return Command(ctx, "java", slices.Concat(j.flags(), []string{"-cp", classpath, class}, args)...)
}

func (j JVM) flags() []string {
	level := j.LogLevel
	if level == "" {
		level = "warn"
	}
	common := []string{
		"-Xlog:disable", // the JVM's own warnings would go to standard output
		"-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=" + level,
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-Dorg.slf4j.simpleLogger.showShortLogName=true",
	}
	if j.FullJIT {
		return slices.Concat(common, []string{"-Xms1g", "-Xmx1g"}, j.Flags)
	}
	cheap := []string{"-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}
	if j.Version == "" {
		cheap = append(cheap, archiveFlags()...)
	}
	return slices.Concat(common, cheap, j.Flags)
}

// Compile returns the directory of the classes made from the .java files in sourceDir.
func Compile(ctx context.Context, jars, sourceDir string) (string, error) {
	sources, err := filepath.Glob(filepath.Join(sourceDir, "*.java"))
	if err != nil || len(sources) == 0 {
		return "", fmt.Errorf("no .java files in %s", sourceDir)
	}
	inputs := []byte(jars)
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			return "", err
		}
		inputs = append(inputs, text...)
	}
	return Cached("classes", inputs, func(dir string) error {
		flags := []string{"-J-XX:TieredStopAtLevel=1", "--release", "17", "-encoding", "UTF-8", "-proc:none", "-cp", jars, "-d", dir}
		return run(ctx, "javac", append(flags, sources...)...)
	})
}

// failed returns a command that gives err when it is run.
func failed(ctx context.Context, err error) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "java")
	cmd.Err = err
	return cmd
}
