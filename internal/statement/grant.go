package statement

import (
	"cmp"
	"context"
	"slices"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// maxAwards bounds the privileges times objects times users of one statement.
const maxAwards = 4096

func (a *attempt) grant(ctx context.Context, s *sql.Grant) error {
	if len(s.Privileges)*len(s.Objects)*len(s.Users) > maxAwards {
		return fault.New(fault.TooLarge, "one statement grants or revokes at most %d privileges", maxAwards)
	}
	if _, err := a.tables(ctx); err != nil {
		return err
	}
	var awards []catalog.Award
	for _, named := range s.Objects {
		object, err := a.securable(ctx, named, s.Revoke)
		if err != nil {
			return err
		}
		if object.Kind != access.Cluster && slices.Contains(s.Privileges, access.Create) {
			return named.Name.Errorf(fault.Invalid, "CREATE is a privilege on the CLUSTER only")
		}
		for _, name := range s.Users {
			user, err := a.grantee(name, s.Revoke)
			if err != nil {
				return err
			}
			for _, privilege := range s.Privileges {
				awards = append(awards, catalog.Award{User: user, Grant: access.Grant{Privilege: privilege, Object: object}})
			}
		}
	}
	if s.Revoke {
		return a.catalog.Revoke(ctx, awards)
	}
	return a.catalog.Grant(ctx, awards)
}

// securable returns an object whose grants the caller may change.
func (a *attempt) securable(ctx context.Context, named sql.Securable, revoking bool) (access.Object, error) {
	switch named.Kind {
	case access.Cluster:
		return access.WholeCluster, a.require(ctx, access.Admin, access.WholeCluster)
	case access.Table:
		at, err := a.locate(ctx, access.Admin, named.Name)
		if err == nil {
			_, err = notIndex(a.snapshot.Table(ctx, at))
		}
		if err != nil {
			return access.Object{}, err
		}
		return a.snapshot.Object(at), nil
	}
	objects, err := a.busObjects(ctx, named.Kind)
	if err != nil {
		return access.Object{}, err
	}
	for _, award := range a.snapshot.Awards() { // a grant can outlast its stream or bucket
		if o := award.Object; revoking && o.Kind == named.Kind && o.ID == "" && !slices.ContainsFunc(objects, o.Is) {
			objects = append(objects, o)
		}
	}
	return a.choose(ctx, access.Admin, named.Kind, named.Name, objects)
}

// choose is resolve for a list of objects.
func (a *attempt) choose(ctx context.Context, privilege access.Privilege, kind access.Kind, name sql.Name, objects []access.Object) (access.Object, error) {
	names := make([]string, len(objects))
	for i, object := range objects {
		names[i] = object.Name
	}
	at, err := a.resolve(ctx, privilege, string(kind), name, names, func(i int) access.Object { return objects[i] })
	if err != nil {
		return access.Object{}, err
	}
	return objects[at], nil
}

// busObjects lists the streams, the buckets or the results.
func (a *attempt) busObjects(ctx context.Context, kind access.Kind) ([]access.Object, error) {
	if kind == access.Result {
		return a.Standing.Objects(ctx)
	}
	names, err := source.Names(ctx, a.Sources.JetStream(), kind == access.Bucket)
	objects := make([]access.Object, len(names))
	for i, name := range names {
		objects[i] = access.Object{Kind: kind, Name: name}
	}
	return objects, err
}

// grantee finds a user whom grants bind. A grant to any other name would suggest a protection that does not hold.
func (a *attempt) grantee(name sql.Name, former bool) (access.Caller, error) {
	users := a.Callers
	if former {
		users = slices.Concat(users, a.snapshot.Grantees())
	}
	var names []string
	for _, user := range users {
		if user != access.Administrator && !slices.Contains(names, string(user)) {
			names = append(names, string(user))
		}
	}
	if len(names) == 0 {
		return "", name.Errorf(fault.Invalid, "every client of this cluster is an administrator, so a grant would protect nothing; "+
			"give the nodes users with --auth or, on your own NATS, --accounts")
	}
	at, err := name.Find("user", names)
	if failedWith(err, fault.NotFound) {
		err = name.Errorf(fault.NotFound, "no ordinary user is called %q; administrators hold every privilege", name.Text)
	}
	if err != nil {
		return "", err
	}
	return access.Caller(names[at]), nil
}

// showGrants lists the caller's own grants, and all those on what the caller administers.
func (a *attempt) showGrants(ctx context.Context, only sql.Name) error {
	snapshot, err := a.tables(ctx)
	if err != nil {
		return err
	}
	rights, err := a.rights(ctx)
	if err != nil {
		return err
	}
	results, err := a.busObjects(ctx, access.Result)
	if err != nil {
		return err
	}
	tables, err := a.visibleTables(ctx)
	if err != nil {
		return err
	}
	owned := results
	for _, t := range tables {
		owned = append(owned, snapshot.ObjectOf(t.ID))
	}
	var rows [][]vector.Value
	add := func(user access.Caller, privilege access.Privilege, object access.Object) {
		shown := user == rights.Caller || rights.Allow(access.Admin, object)
		if shown && user != access.Administrator && (only.Text == "" || only.Matches(string(user))) {
			rows = append(rows, []vector.Value{
				{Text: string(user)}, {Text: string(object.Kind)}, {Text: object.Name, Null: object.Name == ""}, {Text: string(privilege)},
			})
		}
	}
	byID := map[string]access.Object{}
	for _, object := range owned {
		byID[object.ID] = object
		add(object.Owner, "owner", object)
	}
	for _, award := range snapshot.Awards() {
		if award.Object.ID == "" {
			add(award.User, award.Privilege, award.Object)
		} else if current, exists := byID[award.Object.ID]; exists {
			add(award.User, award.Privilege, current)
		}
	}
	slices.SortFunc(rows, func(a, b []vector.Value) int {
		return slices.CompareFunc(a, b, func(a, b vector.Value) int { return cmp.Compare(a.Text, b.Text) })
	})
	return a.result.table([]vector.Field{textField("user"), textField("kind"), textField("name"), textField("privilege")}, rows)
}
