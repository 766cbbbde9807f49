package kafkarig

import (
	"context"
	"maps"
	"net"
	"path/filepath"
	"strings"
)

// getZooKeeperAddress returns the first broker's controller address, which is free without KRaft.
func (c *Cluster) getZooKeeperAddress() string { return c.Brokers[0].Listeners[controller] }

// startZooKeeper does not wait for the server, as brokers retry until it accepts.
func (c *Cluster) startZooKeeper(ctx context.Context, jvm JVM) error {
	host, port, err := net.SplitHostPort(c.getZooKeeperAddress())
	if err != nil {
		return err
	}
	file := filepath.Join(c.Dir, "zookeeper.properties")
	err = WriteProperties(file, map[string]string{
		"clientPortAddress":  host,
		"clientPort":         port,
		"dataDir":            filepath.Join(c.Dir, "zookeeper"),
		"admin.enableServer": "false",
	})
	if err != nil {
		return err
	}
	cmd := jvm.Class(context.WithoutCancel(ctx), "org.apache.zookeeper.server.ZooKeeperServerMain", file)
	c.zooKeeper, err = Spawn(cmd, filepath.Join(c.Dir, "zookeeper.log"))
	return err
}

// replaceKRaftProperties changes a broker's properties to those for ZooKeeper, without an authorizer.
func (c *Cluster) replaceKRaftProperties(p map[string]string) {
	p["broker.id"] = p["node.id"]
	p["zookeeper.connect"] = c.getZooKeeperAddress()
	p["zookeeper.connection.timeout.ms"] = "60000"
	maps.DeleteFunc(p, func(key, _ string) bool {
		return key == "process.roles" || key == "node.id" || key == "authorizer.class.name" || strings.HasPrefix(key, "controller.")
	})
}
