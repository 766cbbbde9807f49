package router

import (
	flags "flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	apiPage       = "../docs/apis.md"
	updateCommand = "go test ./router -run TestAPIPage -update"
)

var update = flags.Bool("update", false, "rewrite docs/apis.md from the table")

func TestEveryAPIIsHandledOrRefusedOnPurpose(t *testing.T) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if _, ok := apis[key]; !ok && key.Request() != nil {
			t.Errorf("%s has no row", key.Name())
		}
	}
	for key, row := range apis {
		newest := key.Request().MaxVersion()
		switch {
		case (row.handle == nil) == (row.refuse == ""):
			t.Errorf("%s needs either a handler or a reason to refuse it", key.Name())
		case row.handle == nil:
		case row.route == "":
			t.Errorf("%s does not say where it goes", key.Name())
		case row.max > newest:
			t.Errorf("%s is served up to v%d, but kmsg knows only v%d", key.Name(), row.max, newest)
		case row.max < newest && row.capped == "":
			t.Errorf("%s stops at v%d, and kmsg knows v%d: translate the new fields and raise max, or say why not in capped", key.Name(), row.max, newest)
		case row.max == newest && row.capped != "":
			t.Errorf("%s says that it is capped, but is not", key.Name())
		}
	}
}

const apiPageLayout = `# Kafka APIs

<!-- Generated from router/table.go by: %s -->

weaver handles %d of Kafka's %d APIs. Clients are offered the versions that weaver and all of the clusters support. For an API that goes to the connection's own broker, only that broker counts. ConsumerGroupHeartbeat has the newest cluster's version, as long as all of them list it.

| key | API | up to | where it goes |
| --- | --- | --- | --- |
%s
## Refused

These are not advertised and never forwarded. weaver closes a connection that sends one, and logs why.

| key | API | why |
| --- | --- | --- |
%s`

func TestAPIPageIsCurrent(t *testing.T) {
	var handled, refused []string
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		switch row := apis[key]; {
		case row.handle == nil:
			refused = append(refused, fmt.Sprintf("| %d | %s | %s |\n", key, key.Name(), row.refuse))
		case row.capped != "":
			handled = append(handled, fmt.Sprintf("| %d | %s | v%d (%s) | %s |\n", key, key.Name(), row.max, row.capped, row.route))
		default:
			handled = append(handled, fmt.Sprintf("| %d | %s | v%d | %s |\n", key, key.Name(), row.max, row.route))
		}
	}
	want := fmt.Sprintf(apiPageLayout, updateCommand, len(handled), len(apis), strings.Join(handled, ""), strings.Join(refused, ""))
	if *update {
		if err := os.WriteFile(apiPage, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(apiPage); err != nil || string(got) != want {
		t.Errorf("%s is stale (%v); run %s", apiPage, err, updateCommand)
	}
}
