package router

import (
	"slices"
	"strconv"
	"strings"
)

// A broker's config holds its listeners, its quorum and its logins, and forks
// add keys of their own. So clients get only what is known to be harmless.

// textBrokerKeys are shown whatever they hold.
var textBrokerKeys = []string{
	"broker.rack", "compression.type", "cordoned.log.dirs",
	"group.consumer.assignors", "group.consumer.migration.policy", "group.coordinator.rebalance.protocols",
	"group.share.assignors", "group.streams.assignors", "inter.broker.protocol.version",
	"log.cleanup.policy", "log.dir", "log.dirs", "log.message.format.version", "log.message.timestamp.type",
}

// plainBrokerKeys start the keys that are shown if they hold a number, a boolean or nothing.
var plainBrokerKeys = []string{
	"auto.", "background.threads", "compression.", "connections.max.", "default.replication.factor",
	"delete.", "errors.deadletterqueue.auto.", "fetch.", "follower.", "group.", "leader.", "log.",
	"max.connection.creation.rate", "max.connections", "max.decompressed.", "max.incremental.", "max.request.",
	"message.max.bytes", "min.insync.replicas", "num.", "offset.metadata.", "offsets.", "producer.", "queued.",
	"remote.", "replica.", "request.timeout.ms", "share.", "socket.", "transaction.", "transactional.", "unclean.",
}

// holdsBrokerID reports whether a key's value is the broker's own ID.
func holdsBrokerID(key string) bool { return key == "broker.id" || key == "node.id" }

// passesBrokerConfig reports whether clients may read this setting, and operators write it.
func passesBrokerConfig(key string, value *string) bool {
	if slices.Contains(textBrokerKeys, key) {
		return true
	}
	known := slices.ContainsFunc(plainBrokerKeys, func(start string) bool { return strings.HasPrefix(key, start) })
	return known && (value == nil || isPlain(strings.TrimSpace(*value)))
}

func isPlain(value string) bool {
	_, notNumber := strconv.ParseFloat(value, 64)
	_, notBoolean := strconv.ParseBool(value)
	return notNumber == nil || notBoolean == nil
}
