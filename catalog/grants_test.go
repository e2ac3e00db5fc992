package catalog_test

import (
	"testing"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

func TestAWriteByNameIsCheckedAgainstTheTableThatItMeets(t *testing.T) {
	c, schema := catalogtest.Open(t, catalogtest.KV(t)), schemaOf([]int{0}, vector.BigIntType)
	by := func(user access.Caller, action catalog.Action) *catalog.Change {
		change := stage(t, c, action, nil, schema, batchOf(ints(1)))
		change.By = user
		return change
	}
	late := []*catalog.Change{by("bob", catalog.Append), by("bob", catalog.Replace)}
	commit(t, c, by("ann", catalog.Create))
	for _, change := range late {
		if err := c.Commit(t.Context(), change); err == nil || fault.From(err).Code != fault.Denied {
			t.Errorf("action %d gave %v", change.Action, err)
		}
	}
}

func TestGrantsReachOtherNodesAndEndWithTheirTable(t *testing.T) {
	store := catalogtest.KV(t)
	c, other := catalogtest.Open(t, store), catalogtest.Open(t, store)
	table := commit(t, c, stage(t, c, catalog.Create, nil, schemaOf([]int{0}, vector.BigIntType)))
	before := catalogtest.Snapshot(t, c)
	object := before.ObjectOf(table.ID)
	awards := []catalog.Award{{User: "bob", Grant: access.Grant{Privilege: access.Write, Object: object}}}
	must(t, c.Grant(t.Context(), awards))
	must(t, other.Check(access.With(t.Context(), "bob"), access.Read, object))
	if other.Check(t.Context(), access.Read, object) == nil || before.Rights("bob").Allow(access.Read, object) {
		t.Error("the grant holds for nobody, or in an earlier snapshot")
	}
	must(t, c.Commit(t.Context(), stage(t, c, catalog.Drop, table, table.Schema)))
	if err := c.Grant(t.Context(), awards); err == nil || len(catalogtest.Snapshot(t, other).Awards()) > 0 {
		t.Errorf("a grant outlasts its table: %v", err)
	}
}
