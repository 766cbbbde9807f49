package snapshot

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// GetDefaultPath returns the file in the user's state directory for an instance
// with these listener addresses and cluster descriptions.
func GetDefaultPath(listeners, clusters []string) (string, error) {
	directory := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(directory) { // the XDG specification has a relative path ignored
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		directory = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(directory, "weaver", fmt.Sprintf("topology-%s-%s", hashStrings(listeners), hashStrings(clusters))), nil
}

func hashStrings(values []string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", values)))
}

// FindLatest returns the most recently written default path with the same
// listeners as defaultPath, or defaultPath if there is none. So a restart with
// an added cluster or a changed bootstrap list keeps the other clusters' state.
func FindLatest(defaultPath string) string {
	directory, name := filepath.Split(defaultPath)
	prefix := name[:strings.LastIndex(name, "-")+1]
	entries, _ := os.ReadDir(directory) // reading defaultPath reports the error
	latest, latestTime := defaultPath, time.Time{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), prefix) && info.ModTime().After(latestTime) {
			latest, latestTime = filepath.Join(directory, entry.Name()), info.ModTime()
		}
	}
	return latest
}
