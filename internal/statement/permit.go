package statement

import (
	"context"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// rights returns what the caller may do. They come with the snapshot that the statement reads anyway.
func (a *attempt) rights(ctx context.Context) (access.Rights, error) {
	caller := access.From(ctx)
	switch caller {
	case access.Administrator:
		return access.Rights{Caller: caller}, nil
	case "": // an empty list of tables would pass for an answer
		return access.Rights{}, fault.New(fault.Denied, "the work has no caller")
	}
	snapshot, err := a.tables(ctx)
	if err != nil {
		return access.Rights{}, err
	}
	return snapshot.Rights(caller), nil
}

func (a *attempt) require(ctx context.Context, privilege access.Privilege, object access.Object) error {
	rights, err := a.rights(ctx)
	if err != nil {
		return err
	}
	return a.rely(rights, privilege, object)
}

// rely checks a privilege, and notes that the statement needs it to its end.
func (a *attempt) rely(rights access.Rights, privilege access.Privilege, object access.Object) error {
	err := rights.Check(privilege, object)
	if err == nil && rights.Caller != access.Administrator {
		a.needs = a.needs.Granted(privilege, object)
	}
	return err
}

// stillPermitted checks the statement's privileges again, as they are now.
func (a *attempt) stillPermitted(ctx context.Context) error {
	if len(a.needs.Grants) == 0 {
		return nil
	}
	now, err := a.catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	for _, need := range a.needs.Grants {
		object := need.Object
		if object.Kind == access.Table {
			if object = now.ObjectOf(object.ID); object.Name == "" {
				continue // its grants went with it, and nobody revoked them
			}
		}
		if err := now.Rights(access.From(ctx)).Check(need.Privilege, object); err != nil {
			return err
		}
	}
	return nil
}

// permitName lets the caller take a name, unless only letter case tells it from another's
// table: that one's statements would become ambiguous, and its loads could go astray.
func (a *attempt) permitName(ctx context.Context, name sql.Name) error {
	if err := a.require(ctx, access.Create, access.WholeCluster); err != nil {
		return err
	}
	rights := a.snapshot.Rights(access.From(ctx))
	for i, taken := range a.snapshot.Names() {
		if !name.Matches(taken) && strings.EqualFold(name.Text, taken) && !rights.Allow(access.Admin, a.snapshot.Object(i)) {
			return name.Errorf(fault.Exists, "another user's table or index is called %q, but for letter case", name.Text)
		}
	}
	return nil
}

// permit checks what a statement needs beyond reading, which is checked as
// each name is resolved. A statement with no rule here is for administrators.
func (a *attempt) permit(ctx context.Context, statement sql.Statement) error {
	if access.From(ctx) == access.Administrator {
		return nil
	}
	on := func(privilege access.Privilege, table sql.Name) error {
		if _, err := a.locate(ctx, privilege, table); !failedWith(err, fault.NotFound) {
			return err
		}
		return nil // the statement reports it, or has IF EXISTS
	}
	naming := func(table, name sql.Name) error {
		if err := on(access.Admin, table); err != nil {
			return err
		}
		return a.permitName(ctx, name)
	}
	switch s := statement.(type) {
	case *sql.Query, *sql.Describe, *sql.ShowTables, *sql.ShowStatistics, *sql.ShowIndexes:
		return nil
	case *sql.Grant, *sql.ShowGrants, *sql.DropIndex, *sql.RefreshIndex, *sql.ShowQueries, *sql.CancelQuery: // these check for themselves
		return nil
	case *sql.CreateJoin, *sql.DropJoin, *sql.ShowJoins, *sql.Follow: // and so do these
		return nil
	case *sql.Explain:
		return a.permit(ctx, s.Statement)
	case *sql.Insert:
		return on(access.Write, s.Table)
	case *sql.Update:
		return on(access.Write, s.Table.Table)
	case *sql.Delete:
		return on(access.Write, s.Table.Table)
	case *sql.Truncate:
		return on(access.Write, s.Table)
	case *sql.Analyze:
		return on(access.Write, s.Table)
	case *sql.DropTable:
		return on(access.Admin, s.Table)
	case *sql.AddColumn:
		return on(access.Admin, s.Table)
	case *sql.RenameColumn:
		return on(access.Admin, s.Table)
	case *sql.AddAlias:
		return on(access.Admin, s.Table)
	case *sql.RenameTable:
		return naming(s.Table, s.To)
	case *sql.CreateIndex:
		return naming(s.Table, s.Index)
	case *sql.CreateTable:
		return a.permitName(ctx, s.Table)
	default:
		return a.require(ctx, access.Admin, access.WholeCluster)
	}
}

// permitLoad checks a load before anything is said about its table.
func (a *attempt) permitLoad(ctx context.Context, load *protocol.Load) error {
	rights, err := a.rights(ctx)
	if err != nil || rights.Caller == access.Administrator {
		return err
	}
	name, needed := sql.Name{Text: load.Table}, access.Write
	if load.Mode == protocol.Replace {
		needed = access.Admin
	}
	t, err := a.snapshot.Find(ctx, load.Table)
	switch {
	case failedWith(err, fault.NotFound) && rights.Allow(access.Create, access.WholeCluster):
		return a.rely(rights, access.Create, access.WholeCluster)
	case failedWith(err, fault.NotFound), failedWith(err, fault.Invalid), err == nil && !rights.Allow(access.Read, a.snapshot.ObjectOf(t.ID)):
		return withheld(rights, needed, "table", name, "; making one takes the create privilege on the cluster")
	case err != nil:
		return err
	case slices.ContainsFunc(load.Fields, func(column vector.Field) bool { _, err := t.Find(column.Name); return err != nil }):
		needed = access.Admin // as ADD COLUMN does
	}
	return a.rely(rights, needed, a.snapshot.ObjectOf(t.ID))
}

// locate returns the position in the snapshot of a table on which the caller holds the privilege.
func (a *attempt) locate(ctx context.Context, privilege access.Privilege, name sql.Name) (int, error) {
	snapshot, err := a.tables(ctx)
	if err != nil {
		return 0, err
	}
	return a.resolve(ctx, privilege, "table", name, snapshot.Names(), snapshot.Object)
}

// resolve is name.Find among the objects that the caller may read, and then
// checks the privilege. Its errors say nothing of the others.
func (a *attempt) resolve(ctx context.Context, privilege access.Privilege, noun string, name sql.Name,
	names []string, object func(position int) access.Object,
) (int, error) {
	rights, err := a.rights(ctx)
	if err != nil {
		return 0, err
	}
	if rights.Caller == access.Administrator {
		return name.Find(noun, names)
	}
	visible := func(wanted func(string) bool) (spellings []string, positions []int) {
		for i, candidate := range names {
			if wanted(candidate) && rights.Allow(access.Read, object(i)) {
				spellings, positions = append(spellings, candidate), append(positions, i)
			}
		}
		return spellings, positions
	}
	if matches, positions := visible(name.Matches); len(matches) > 0 {
		at, err := name.Find(noun, matches)
		if err != nil {
			return 0, err
		}
		return positions[at], a.rely(rights, privilege, object(positions[at]))
	}
	others, _ := visible(func(string) bool { return true })
	// One who may take names learns which are taken in any case.
	takesNames := noun != string(access.Stream) && noun != string(access.Bucket) && rights.Allow(access.Create, access.WholeCluster)
	if (takesNames || rights.Allow(access.Read, access.WholeCluster)) && !slices.ContainsFunc(names, name.Matches) {
		return 0, name.NotFound(noun, others)
	}
	return 0, withheld(rights, privilege, noun, name, fault.Suggestion(name.Text, others))
}

// withheld is the one error for what the caller may not see and for what is not there.
func withheld(rights access.Rights, privilege access.Privilege, noun string, name sql.Name, hint string) error {
	return name.Errorf(fault.Denied, "%s %q does not exist, or user %q lacks the %s privilege on it%s", noun, name.Text, rights.Caller, privilege, hint)
}

// visibleTables returns the tables that the caller may read.
func (a *attempt) visibleTables(ctx context.Context) (tables []*catalog.Table, err error) {
	snapshot, err := a.tables(ctx)
	if err != nil {
		return nil, err
	}
	rights, err := a.rights(ctx)
	if err != nil {
		return nil, err
	}
	for i := range snapshot.Names() {
		if !rights.Allow(access.Read, snapshot.Object(i)) {
			continue
		}
		t, err := snapshot.Table(ctx, i)
		if err != nil {
			return nil, err
		}
		if t.Index == nil {
			tables = append(tables, t)
		}
	}
	return tables, nil
}
