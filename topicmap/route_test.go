package topicmap

import "testing"

func TestLocatePinned(t *testing.T) {
	presences := map[byte]Presence{'y': Present, 'n': Absent, 'd': Denied, '?': Unknown}
	for _, test := range []struct {
		name            string
		policy          CollisionPolicy
		exclusive       bool
		presence        string // on clusters 1 to 3; the pin is on cluster 2
		expectedCluster ClusterID
		expectedOutcome Outcome
	}{
		{"a stray copy does not end the pin", CollisionsRefuse, true, "yyy", 2, Found},
		{"an outage elsewhere does not end the pin", CollisionsRefuse, true, "?y?", 2, Found},
		{"a denial is not absence", CollisionsRefuse, true, "ydn", 2, Found},
		{"an unreachable cluster keeps the pin", CollisionsRefuse, true, "y?n", 2, Found},
		{"a pin from an outage yields to no copy", CollisionsRefuse, false, "nyy", 3, Collision},
		{"a deletion needs confirmation before a copy is used", CollisionsRefuse, true, "ynn", 2, Undecided},
		{"a deleted topic is missing", CollisionsRefuse, true, "nnd", 0, Missing},
		{"an earlier copy is a conflict", CollisionsFirst, true, "yyn", 1, Collision},
		{"a later copy is expected", CollisionsFirst, false, "nyy", 2, Found},
		{"a denial does not uncover a later copy", CollisionsFirst, true, "ndy", 2, Found},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := rule("*", "*", london, tokyo, paris)
			r.Collisions = test.policy
			route, _ := NewView(Spec{Topics: []Rule{r}}).Route("x")
			pin := Pin{Target: route.Targets[1], Exclusive: test.exclusive}
			target, outcome := route.LocatePinned(pin, func(t Target) Presence { return presences[test.presence[t.Cluster-1]] })
			if target.Cluster != test.expectedCluster || outcome != test.expectedOutcome {
				t.Errorf("got cluster %d, %v; expected cluster %d, %v", target.Cluster, outcome, test.expectedCluster, test.expectedOutcome)
			}
		})
	}
}
