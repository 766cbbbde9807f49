package backend

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Range is the versions of an API that a broker serves.
type Range struct{ Min, Max int16 }

// Versions is a broker's answer to ApiVersions. It is never changed.
type Versions struct {
	APIs          map[kmsg.Key]Range
	Supported     []kmsg.ApiVersionsResponseSupportedFeature
	Finalized     []kmsg.ApiVersionsResponseFinalizedFeature
	FeaturesEpoch int64
}

func versionsFrom(resp *kmsg.ApiVersionsResponse) *Versions {
	v := &Versions{
		APIs:          make(map[kmsg.Key]Range, len(resp.ApiKeys)),
		Supported:     resp.SupportedFeatures,
		Finalized:     resp.FinalizedFeatures,
		FeaturesEpoch: resp.FinalizedFeaturesEpoch,
	}
	for _, api := range resp.ApiKeys {
		v.APIs[kmsg.Key(api.ApiKey)] = Range{api.MinVersion, api.MaxVersion}
	}
	return v
}

// UnsupportedError reports an API that a broker does not have.
type UnsupportedError struct{ Key kmsg.Key }

func (e UnsupportedError) Error() string {
	return fmt.Sprintf("the broker does not support %s", e.Key.Name())
}

// fit moves a request to the nearest version that the broker serves.
func (v *Versions) fit(req kmsg.Request) error {
	key := kmsg.Key(req.Key())
	served, ok := v.APIs[key]
	if !ok || served.Min > req.MaxVersion() {
		return UnsupportedError{key}
	}
	req.SetVersion(max(served.Min, min(served.Max, req.GetVersion())))
	return nil
}
