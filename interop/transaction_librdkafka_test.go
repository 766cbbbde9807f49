//go:build interop && slow

package interop

import "testing"

// kcat writes only one topic, so these transactions use librdkafka's Python binding.
func TestLibrdkafkaRejectedTransactions(t *testing.T) {
	clients := map[string]transactionRunnerFactory{
		"librdkafka": func(t *testing.T, at endpoint, transactionalID string) transactionRunner {
			return newProcessRunner(t, pythonCommand(t, "python/transaction_runner.py", "bootstrap.servers="+at.Bootstrap(), "transactional.id="+transactionalID))
		},
	}
	t.Run("sentinel on a cluster with version 2", func(t *testing.T) { testRejectedWrite(t, startTxnWeave(t, london), clients) })

	c := startRestrictedCluster(t)
	downgradeToVersion1(t, c.Cluster)
	t.Run("sentinel on a cluster with version 1", func(t *testing.T) { testRejectedWrite(t, startTxnWeave(t, c.Cluster), clients) })
	t.Run("fencing", func(t *testing.T) { testFencing(t, c.startWeaverAs(t, "no-write"), clients, foreignPartition) })
}
