package store

import (
	"context"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/joinbus/joinbus/catalog"
	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/internal/block"
	"github.com/joinbus/joinbus/internal/disk"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/vector"
)

var must = catalogtest.Must

// rig is a store on a real catalog, with a clock that tests move.
type rig struct {
	*testing.T
	*Store
	now time.Time
}

func newRig(t *testing.T, dir string) *rig {
	r := &rig{T: t, Store: &Store{catalog: catalogtest.Open(t, catalogtest.KV(t)), options: Options{Dir: dir}}, now: time.Now()}
	r.restart()
	return r
}

func (r *rig) restart() {
	s, err := Open(r.catalog, r.options)
	must(r, err)
	r.Store = s
	r.Cleanup(func() { must(r, s.Close()) })
}

// write stages one block, large enough to be mapped, that would replace table "t".
func (r *rig) write() (*Session, *catalog.Change) {
	change := &catalog.Change{Write: catalogtest.Snapshot(r, r.catalog).BeginWrite(), Action: catalog.Replace, Name: "t", Shards: 1}
	change.Schema.Add(catalog.Field{Name: "x", Type: vector.DoubleType})
	session, err := r.Begin(r.Context(), Access{Target: &Target{Write: change.Write.ID, Schema: change.Schema}})
	must(r, err)
	column := vector.Repeat(vector.DoubleType, vector.Value{Float: 2.5}, smallFile/8)
	must(r, session.Write(r.Context(), plan.Table{}, 0, &vector.Batch{Len: column.Len, Columns: []*vector.Vector{column}}))
	return session, change
}

func (r *rig) stage() *catalog.Change {
	session, change := r.write()
	defer session.Close()
	staged, err := session.Finish(r.Context())
	must(r, err)
	change.Added = staged.Added
	return change
}

func (r *rig) commit(change *catalog.Change) { must(r, r.catalog.Commit(r.Context(), change)) }

// reader pins table "t", and returns what opens its block.
func (r *rig) reader() (*Session, func() ([]*block.Column, error)) {
	pinned := plan.Table{Revision: catalogtest.Table(r, r.catalog, "t").Revision}
	session, err := r.Begin(r.Context(), Access{Revisions: []uint64{pinned.Revision}})
	must(r, err)
	return session, func() ([]*block.Column, error) { return session.Open(r.Context(), pinned, exec.BlockRef{}, []int{0}) }
}

// expectAfter collects now and again later, and checks how many files are left.
func (r *rig) expectAfter(wait time.Duration, files int) {
	r.Helper()
	for _, step := range []time.Duration{0, wait} {
		r.now = r.now.Add(step)
		garbage, err := r.garbage(r.Context(), r.now)
		must(r, err)
		must(r, r.Remove(garbage[0]))
	}
	if left, err := r.list(); err != nil || len(left) != files {
		r.Fatalf("%d files are left, want %d; %v", len(left), files, err)
	}
}

func TestCollection(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for name, scenario := range map[string]func(*rig){
		"a failed write cleans up at once": func(r *rig) {
			session, _ := r.write()
			r.expectAfter(year, 1)
			session.Close()
			r.expectAfter(0, 0)
		},
		"staged blocks wait for their commit": func(r *rig) {
			change := r.stage()
			r.expectAfter(commitPatience/2, 1)
			r.commit(change)
			r.expectAfter(year, 1)
			r.restart()
			r.expectAfter(year, 1)
		},
		"an abandoned write goes": func(r *rig) {
			must(r, r.catalog.Abandon(r.Context(), r.stage().Write.ID))
			r.expectAfter(0, 0)
		},
		"a stalled write goes and cannot commit": func(r *rig) {
			change := r.stage()
			r.expectAfter(2*commitPatience, 0)
			r.refuses(change)
		},
		"a write that spans a crash goes and cannot commit": func(r *rig) {
			change := r.stage()
			r.restart()
			r.expectAfter(0, 0)
			r.refuses(change)
		},
		"replaced blocks wait for queries on their way": func(r *rig) {
			r.commit(r.stage())
			r.commit(r.stage())
			r.expectAfter(dispatchGrace/2, 2)
			r.expectAfter(dispatchGrace, 1)
		},
		"replaced blocks wait for running queries": func(r *rig) {
			r.commit(r.stage())
			session, open := r.reader()
			r.commit(r.stage())
			r.expectAfter(year, 2)
			_, err := open()
			must(r, err)
			session.Close()
			r.expectAfter(0, 1)
		},
		"another catalog's blocks stay": func(r *rig) {
			r.commit(r.stage())
			newRig(r.T, r.options.Dir).expectAfter(year, 0)
			r.expectAfter(0, 1)
		},
	} {
		t.Run(name, func(t *testing.T) { scenario(newRig(t, t.TempDir())) })
	}
}

func (r *rig) refuses(change *catalog.Change) {
	r.Helper()
	if r.catalog.Commit(r.Context(), change) == nil {
		r.Error("a write committed although its blocks are gone")
	}
}

func TestMappingOutlivesTheCache(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.commit(r.stage())
	session, open := r.reader()
	defer session.Close()
	columns, err := open()
	must(t, err)
	r.cache.close()
	if values := columns[0].Vector().Floats; slices.Min(values) != 2.5 || len(r.cache.files) > 0 {
		t.Errorf("read %v with %d files cached", values[0], len(r.cache.files))
	}
}

func TestDamageIsAnError(t *testing.T) {
	r := newRig(t, t.TempDir())
	change := r.stage()
	r.commit(change)
	path := r.path(change.Added[0].ID)
	whole, err := os.ReadFile(path)
	must(t, err)
	expect := func(code fault.Code) {
		t.Helper()
		r.cache.forget(change.Added[0].ID)
		session, open := r.reader()
		defer session.Close()
		if _, err := open(); err == nil || fault.From(err).Code != code {
			t.Fatalf("got %v, want %s", err, code)
		}
	}
	for _, at := range []int{0, len(magic), lengthAt + 3, checksumAt, layoutAt + 5, 100, len(whole) - 1} {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x40
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			must(t, os.WriteFile(path, damaged, 0o600))
			expect(fault.Corrupt)
		}
	}
	must(t, os.Remove(path))
	expect(fault.Unavailable)
	r.SetFetcher(func(context.Context, catalog.BlockID, error) error { return syscall.ENOSPC })
	expect(disk.Full)
}
