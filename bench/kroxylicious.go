package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/topic-weaver/weaver/internal/kafkarig"
)

var (
	//go:embed kroxylicious/pom.xml
	kroxyliciousPOM []byte
	//go:embed kroxylicious/Launcher.java
	kroxyliciousLauncher []byte
)

// kroxyliciousContender has no filters, and the JVM's own defaults.
func kroxyliciousContender(ctx context.Context, dir string) (contender, error) {
	jars, err := kafkarig.Jars(kroxyliciousPOM)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "Launcher.java"), kroxyliciousLauncher, 0o600)
	}
	if err != nil {
		return contender{}, fmt.Errorf("%w; mend that, or leave it out of --contenders", err)
	}
	classes, err := kafkarig.Compile(ctx, jars, dir)
	return contender{
		name: kroxylicious,
		jvm:  true,
		serves: func(l load) bool {
			return slices.Contains([]*table{smallFrames, largeFrames, latency, memory}, l.table) && !l.usesTLS() && l.scale == scale{}
		},
		command: func(r route) ([]string, error) {
			return []string{"java", "-cp", jars + string(os.PathListSeparator) + classes, "Launcher", fmt.Sprintf(`
virtualClusters:
  - name: bench
    targetCluster: {bootstrapServers: %q}
    gateways: [{name: plain, portIdentifiesNode: {bootstrapAddress: %q}}]
`, r.upstream, r.listen())}, nil
		},
	}, err
}
