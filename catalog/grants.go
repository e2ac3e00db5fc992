package catalog

import (
	"context"

	"github.com/joinbus/joinbus/internal/access"
)

// Rights returns what a caller may do as of the snapshot.
func (s *Snapshot) Rights(caller access.Caller) access.Rights {
	return access.Rights{Caller: caller, Grants: s.directory.Grants[caller]}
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
