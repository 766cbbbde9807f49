//go:build interop && slow

package interop

import (
	"strings"
	"testing"
)

func TestLibrdkafkaKIP848MembersComeAndGo(t *testing.T) {
	checkMembersComeAndGo(t, map[string]crewKind{"librdkafka": librdkafkaKIP848()})
}

func TestLibrdkafkaKIP848GroupsRunWithoutTheirHome(t *testing.T) {
	checkRunningWithoutHome(t, map[string]crewKind{"librdkafka": librdkafkaKIP848("auto.offset.reset=latest")})
}

// librdkafkaKIP848 uses the confluent-kafka wheel, as the librdkafka in a
// distribution's kcat is too old. Each setting is key=value.
func librdkafkaKIP848(settings ...string) crewKind {
	return func(t *testing.T, at endpoint, group string, topics []string) crew {
		args := []string{
			"python/group_members.py", strings.Join(topics, ","), "bootstrap.servers=" + at.Bootstrap(), "group.id=" + group,
			"group.protocol=consumer", "auto.offset.reset=earliest", "auto.commit.interval.ms=300",
		}
		return javaMembers{startProgram(t, pythonCommand(t, append(args, settings...)...))}
	}
}
