package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
)

// Rights returns what a caller may do as of the snapshot.
func (s *Snapshot) Rights(caller access.Caller) access.Rights {
	return s.directory.rights(caller)
}

// Check returns fault.Denied unless the context's caller now holds the
// privilege on the object. For an administrator it reads nothing.
func (c *Catalog) Check(ctx context.Context, privilege access.Privilege, object access.Object) error {
	caller := access.From(ctx)
	if caller == access.Administrator {
		return nil
	}
	s, err := c.Snapshot(ctx)
	if err != nil {
		return err
	}
	return s.Rights(caller).Check(privilege, object)
}

// Grantees lists, in order, the users who hold a grant or own a table.
func (s *Snapshot) Grantees() []access.Caller {
	users := slices.Collect(maps.Keys(s.directory.Grants))
	for _, e := range s.directory.Tables {
		if e.Owner != access.Administrator {
			users = append(users, e.Owner)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// Object returns what privileges are needed on, for a position of Names. An index goes with its table.
func (s *Snapshot) Object(position int) access.Object {
	e := s.directory.Tables[position]
	if e.Indexes != "" {
		table := s.ObjectOf(e.Indexes)
		table.Name = e.Name
		return table
	}
	return e.object()
}

func (e entry) object() access.Object {
	return access.Object{Kind: access.Table, Name: e.Name, ID: e.ID, Owner: e.Owner}
}

// ObjectOf is Object for the ID of a table. One that is gone has no name.
func (s *Snapshot) ObjectOf(id string) access.Object {
	if at := s.directory.position(id); at >= 0 {
		return s.Object(at)
	}
	return access.Object{Kind: access.Table, ID: id}
}

func (d *directory) position(id string) int {
	return slices.IndexFunc(d.Tables, func(e entry) bool { return e.ID == id })
}

// Award is a grant to one user.
type Award struct {
	User access.Caller
	access.Grant
}

// Awards lists every grant, by user.
func (s *Snapshot) Awards() (awards []Award) {
	for _, user := range slices.Sorted(maps.Keys(s.directory.Grants)) {
		for _, grant := range s.directory.Grants[user] {
			awards = append(awards, Award{user, grant})
		}
	}
	return awards
}

// Grant gives all the privileges, or none.
func (c *Catalog) Grant(ctx context.Context, awards []Award) error {
	return c.changeGrants(ctx, func(next *directory) error {
		for _, award := range awards {
			if award.Object.Kind == access.Table && next.position(award.Object.ID) < 0 {
				return fault.New(fault.Conflict, "%s was dropped or replaced meanwhile", award.Object)
			}
			next.setRights(next.rights(award.User).Granted(award.Privilege, award.Object))
		}
		return nil
	})
}

// Revoke takes away the privileges, those that include them, and the ownership of
// the tables. It changes nothing if a user would keep one by other means.
func (c *Catalog) Revoke(ctx context.Context, awards []Award) error {
	return c.changeGrants(ctx, func(next *directory) error {
		for _, award := range awards {
			next.setRights(next.rights(award.User).Revoked(award.Privilege, award.Object))
			if at := next.position(award.Object.ID); award.Object.Kind == access.Table && at >= 0 && next.Tables[at].Owner == award.User {
				next.Tables[at].Owner = access.Administrator
			}
		}
		for _, award := range awards {
			privilege, object := award.Privilege, award.Object
			if privilege == access.Any {
				privilege = access.Read
			}
			if object.Kind != access.Table && object.Owner == award.User {
				return fault.New(fault.Invalid, "user %q owns %s, which only its end can change", award.User, object)
			}
			if next.rights(award.User).Allow(privilege, access.WholeCluster) {
				return fault.New(fault.Invalid, "user %q holds %s on the cluster, which covers %s; revoke that first", award.User, privilege, object)
			}
		}
		return nil
	})
}

// Forget removes every grant on an object that is gone.
func (c *Catalog) Forget(ctx context.Context, object access.Object) error {
	return c.changeGrants(ctx, func(next *directory) error {
		for user := range next.Grants {
			next.setRights(next.rights(user).Revoked(access.Any, object))
		}
		return nil
	})
}

func (c *Catalog) changeGrants(ctx context.Context, edit func(*directory) error) error {
	return c.update(ctx, func(_ context.Context, s *Snapshot, next *directory, _ *batch) (bool, error) {
		err := edit(next)
		same := maps.EqualFunc(s.directory.Grants, next.Grants, slices.Equal) && slices.Equal(s.directory.Tables, next.Tables)
		return !same, err
	})
}

func (d *directory) rights(user access.Caller) access.Rights {
	return access.Rights{Caller: user, Grants: d.Grants[user]}
}

func (d *directory) setRights(rights access.Rights) {
	switch {
	case len(rights.Grants) == 0:
		delete(d.Grants, rights.Caller)
	case d.Grants == nil:
		d.Grants = map[access.Caller][]access.Grant{rights.Caller: rights.Grants}
	default:
		d.Grants[rights.Caller] = rights.Grants
	}
}

// bequeathGrants drops the grants on a table that is gone, or passes them to the one that replaces it.
func (d *directory) bequeathGrants(gone, heir *Table) {
	object := access.Object{Kind: access.Table, ID: gone.ID}
	for user, grants := range d.Grants {
		rights := d.rights(user).Revoked(access.Any, object)
		for _, grant := range grants {
			if heir != nil && grant.Object.Is(object) {
				rights = rights.Granted(grant.Privilege, access.Object{Kind: access.Table, Name: heir.Name, ID: heir.ID})
			}
		}
		d.setRights(rights)
	}
}

// owner returns who owns the table after the change. A change that goes by name may
// meet a table that was made after the caller's privileges were checked, so it checks again.
func (a *applier) owner(s *Snapshot, current *Table) (access.Caller, error) {
	by := cmp.Or(a.By, access.Administrator)
	if current == nil {
		return by, nil
	}
	object, needed := s.ObjectOf(current.ID), access.Write
	if a.Action == Replace {
		needed = access.Admin
	}
	return object.Owner, s.Rights(by).Check(needed, object)
}
