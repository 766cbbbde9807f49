package topicmap

import (
	"cmp"
	"strings"
)

// Permission is a set of things that clients may do to a topic.
type Permission uint8

// The permissions that a rule's allow list can give.
const (
	Read Permission = 1 << iota
	Write
	Create
	Delete
	Alter

	All = Read | Write | Create | Delete | Alter

	// See is what every name that has a route allows.
	See Permission = 0
)

// PermissionNames are the config's words for the permissions, in bit order.
var PermissionNames = []string{"read", "write", "create", "delete", "alter"}

// Has reports whether p includes all of want.
func (p Permission) Has(want Permission) bool { return p&want == want }

// Names are the config's words for the permissions in p.
func (p Permission) Names() []string {
	var names []string
	for bit, name := range PermissionNames {
		if p.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

func (p Permission) String() string {
	return cmp.Or(strings.Join(p.Names(), ", "), "see")
}
