package access

import (
	"fmt"
	"slices"

	"github.com/joinbus/joinbus/internal/fault"
)

// Privilege is something that a user may do to an object.
type Privilege string

// The privileges. Admin includes the others, and Write includes Read.
const (
	Read   Privilege = "read"
	Write  Privilege = "write"
	Admin  Privilege = "admin"
	Create Privilege = "create" // on the cluster: make tables, standing joins and named results
	Any    Privilege = "any"    // not one to grant: each of the others includes it
)

func (p Privilege) includes(other Privilege) bool {
	return p == other || other == Any || p == Admin || p == Write && other == Read
}

// Kind is a sort of object.
type Kind string

// The kinds. A privilege on the cluster holds for every object.
const (
	Cluster Kind = "cluster"
	Table   Kind = "table"
	Stream  Kind = "stream"
	Bucket  Kind = "bucket"
	Result  Kind = "result" // of a standing join, or of a request with "deliver"
)

// Object is what a privilege is on.
type Object struct {
	Kind Kind
	Name string
	// ID tells the object from an earlier one of the same name, whose grants it must not inherit.
	// If it is empty, grants go by name.
	ID string
	// Owner holds every privilege on it.
	Owner Caller
}

// WholeCluster is the object of whatever concerns no single table, stream, bucket or result.
var WholeCluster = Object{Kind: Cluster}

func (o Object) String() string {
	if o.Kind == Cluster {
		return "the cluster"
	}
	return fmt.Sprintf("%s %q", o.Kind, o.Name)
}

// Is reports whether the two are one object, whatever it is now called.
func (o Object) Is(other Object) bool {
	return o.Kind == other.Kind && o.ID == other.ID && (o.ID != "" || o.Name == other.Name)
}

// Grant is one privilege on one object.
type Grant struct {
	Privilege Privilege
	Object    Object
}

// Rights is what one caller may do.
type Rights struct {
	Caller Caller
	Grants []Grant // the caller's own
}

// Allow reports whether the caller holds the privilege on the object, or on the whole cluster.
func (r Rights) Allow(privilege Privilege, object Object) bool {
	return r.Caller == Administrator || r.Hold(privilege, object) || r.Hold(privilege, WholeCluster)
}

// Hold reports whether the caller owns that very object, or has been granted the privilege on it.
func (r Rights) Hold(privilege Privilege, object Object) bool {
	return r.Caller != "" && r.Caller == object.Owner ||
		slices.ContainsFunc(r.Grants, func(g Grant) bool { return g.Privilege.includes(privilege) && g.Object.Is(object) })
}

// Check returns fault.Denied unless the caller holds the privilege on the object.
func (r Rights) Check(privilege Privilege, object Object) error {
	if r.Allow(privilege, object) {
		return nil
	}
	return fault.New(fault.Denied, "user %q lacks the %s privilege on %s", r.Caller, privilege, object)
}

// Granted returns the rights with one more grant, unless they have it already.
func (r Rights) Granted(privilege Privilege, object Object) Rights {
	if !slices.ContainsFunc(r.Grants, func(g Grant) bool { return g.Privilege == privilege && g.Object.Is(object) }) {
		object.Owner = "" // which may change
		r.Grants = append(slices.Clip(r.Grants), Grant{Privilege: privilege, Object: object})
	}
	return r
}

// Revoked returns the rights without the object's grants that include the privilege.
func (r Rights) Revoked(privilege Privilege, object Object) Rights {
	r.Grants = slices.DeleteFunc(slices.Clone(r.Grants), func(g Grant) bool { return g.Privilege.includes(privilege) && g.Object.Is(object) })
	return r
}
