package kafkarig

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const startTimeout = 3 * time.Minute

var errNotOurs = errors.New("the broker belongs to a shared rig; a test that needs an outage starts its own cluster")

// Broker is one Kafka process. Its ports and data last across restarts.
type Broker struct {
	ID        int32
	Dir       string // holds server.properties and server.log
	LogDirs   []string
	Listeners map[string]string // address by name

	jvm     JVM
	process *Process // nil in a rig that another process runs
}

// Addr returns the broker's plaintext address.
func (b *Broker) Addr() string { return b.Listeners[plaintext] }

// LogFile returns the path of the broker's own log.
func (b *Broker) LogFile() string { return filepath.Join(b.Dir, "server.log") }

func (b *Broker) propertiesFile() string { return filepath.Join(b.Dir, "server.properties") }

// Start starts a broker that was stopped or killed, and waits until it serves.
func (b *Broker) Start(ctx context.Context) error {
	if b.process == nil {
		return errNotOurs
	}
	if !b.process.Exited() {
		return nil
	}
	return b.launch(ctx)
}

// Stop shuts the broker down in order, which first hands its partitions over.
func (b *Broker) Stop(ctx context.Context) error {
	if err := b.signal(syscall.SIGTERM); err != nil {
		return err
	}
	// A JVM's exit status after SIGTERM is 143, so only a timeout is a fault.
	if err := b.process.Wait(ctx); !b.process.Exited() {
		return err
	}
	return nil
}

// Kill ends the broker with SIGKILL.
func (b *Broker) Kill() error {
	if b.process == nil {
		return errNotOurs
	}
	b.process.Kill()
	return nil
}

// Freeze suspends the broker: its sockets stay open, and nothing is answered.
func (b *Broker) Freeze() error { return b.signal(syscall.SIGSTOP) }

// Thaw lets a frozen broker carry on.
func (b *Broker) Thaw() error { return b.signal(syscall.SIGCONT) }

func (b *Broker) signal(sig syscall.Signal) error {
	if b.process == nil {
		return errNotOurs
	}
	return b.process.Signal(sig)
}

func (b *Broker) format(ctx context.Context, clusterID string, users map[string]string) error {
	args := []string{"format", "--config", b.propertiesFile(), "--cluster-id=" + clusterID}
	for name, password := range users {
		for _, mechanism := range scramMechanisms {
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, name, password))
		}
	}
	return Run(JVM{Version: b.jvm.Version}.Tool(ctx, "kafka-storage", args...))
}

func (b *Broker) launch(ctx context.Context) error {
	// The broker outlasts the call that starts it.
	cmd := b.jvm.Class(context.WithoutCancel(ctx), "kafka.Kafka", b.propertiesFile())
	process, err := Spawn(cmd, b.LogFile())
	if err != nil {
		return err
	}
	b.process = process
	if err := b.awaitBrokers(ctx, b.ID); err != nil {
		return fmt.Errorf("broker %d did not start: %w\n%s", b.ID, err, Tail(b.LogFile()))
	}
	return nil
}

// awaitBrokers waits until this broker lists the given ones as alive.
func (b *Broker) awaitBrokers(ctx context.Context, ids ...int32) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		return err
	}
	defer client.Close()

	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	for !b.process.Exited() {
		if resp, err := req.RequestWith(ctx, client.SeedBrokers()[0]); err == nil && listsAll(resp, ids) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return errors.New("its process ended")
}

func listsAll(resp *kmsg.MetadataResponse, ids []int32) bool {
	for _, id := range ids {
		if !slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }) {
			return false
		}
	}
	return true
}
