package router

import (
	"regexp"
	"testing"
)

func TestEveryServedAdminWriteWaitsForTheAuditLog(t *testing.T) {
	writeName := regexp.MustCompile(`Create|Delete|Alter|Elect`)
	for key, api := range apis {
		if expected := writeName.MatchString(key.Name()); api.handle != nil && isAdminWrite(key.Request()) != expected {
			t.Errorf("isAdminWrite(%s) is not %t", key.Name(), expected)
		}
	}
}
