//go:build interop && slow

package interop

import "testing"

func TestRebalanceWithFrozenClusterResumesHealthyPartitions(t *testing.T) {
	scenario := newOutageScenario()
	scenario.frozen = true
	checkRebalanceDuringOutage(t, scenario)
}

func TestLibrdkafkaKIP848RebalanceDuringOutage(t *testing.T) {
	checkRebalanceDuringOutage(t, outageScenario{
		spanning:  map[string]crewKind{"librdkafka": librdkafkaKIP848()},
		osakaOnly: map[string]crewKind{"osaka-only-librdkafka": librdkafkaKIP848()},
	})
}
