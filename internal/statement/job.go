package statement

import (
	"context"
	"slices"

	"github.com/joinbus/joinbus/internal/activity"
	"github.com/joinbus/joinbus/internal/exec"
	"github.com/joinbus/joinbus/internal/plan"
	"github.com/joinbus/joinbus/internal/source"
	"github.com/joinbus/joinbus/internal/store"
	"github.com/joinbus/joinbus/internal/vector"
)

// Cluster runs jobs.
type Cluster interface {
	// Size returns the number of nodes that a job would run on, and of shards.
	Size() (nodes, shards int)
	// Run calls Perform on live nodes that between them have every shard, with ends in the coordinator's exec.Env, and
	// returns their outcomes, the coordinator's first. If one fails, it cancels the others.
	Run(ctx context.Context, job *Job, ends Ends) ([]*Outcome, Traffic, error)
}

// Traffic is what the nodes sent one another for a job.
type Traffic struct{ Bytes, Messages int64 }

// Ends are where rows enter and leave a job; see exec.Env.
type Ends struct {
	Inbound func(context.Context) (*vector.Batch, error)
	Given   []*vector.Batch
	Emit    func(*vector.Batch) error
	// Untimed lifts the query timeout, as Inbound does.
	Untimed bool
}

// Job is what the coordinator sends to every node, as msgpack.
type Job struct {
	Query     *plan.Query
	Target    *store.Target `msgpack:",omitempty"`
	NoPruning bool          `msgpack:",omitempty"`
	// Remeasure means that Query is a bare scan, whose blocks are to be measured, not run.
	Remeasure bool `msgpack:",omitempty"`
	// Gather means that Query is a bare scan of a stream or a bucket, whose columns are yet to be found.
	Gather bool `msgpack:",omitempty"`
}

// Outcome is what a node sends back, as msgpack. It grows with the blocks written, so it may not fit one message.
type Outcome struct {
	Report exec.Report
	Staged *store.Staged `msgpack:",omitempty"`
	Share  *source.Share `msgpack:",omitempty"`
	// Fetched counts the messages that scans had to fetch again.
	Fetched int64 `msgpack:",omitempty"`
}

// Perform does one node's part of a job, which it does not change. It sets env.Storage.
func Perform(ctx context.Context, job *Job, env exec.Env, blocks *store.Store, sources *source.Reader) (*Outcome, error) {
	activity.From(ctx).Enter(activity.Running)
	if job.Gather {
		share, err := sources.Gather(ctx, job.Query.Root.Scan.Table.Source, &env)
		return &Outcome{Share: share}, err
	}
	var withSources *source.Session
	access := store.Access{Shards: make([]bool, len(env.Owners)), NoPruning: job.NoPruning, Target: job.Target}
	for shard, owner := range env.Owners {
		access.Shards[shard] = owner == env.Self
		access.Stores = access.Stores || env.Copies != nil && (owner == env.Self || slices.Contains(env.Copies[shard], env.Self))
	}
	for _, node := range job.Query.Nodes() {
		switch {
		case node.Scan != nil && node.Scan.Table.Source != nil:
			withSources = sources.Session(&env, !job.NoPruning)
		case node.Scan != nil:
			access.Revisions = append(access.Revisions, node.Scan.Table.Revision)
		case node.Delete != nil:
			access.Revisions = append(access.Revisions, node.Delete.Table.Revision)
		case node.Compact != nil:
			access.Revisions = append(access.Revisions, node.Compact.Table.Revision)
		case node.Export != nil:
			for _, whole := range node.Export.Tables {
				access.Revisions = append(access.Revisions, whole.Table.Revision)
			}
		}
	}
	session, err := blocks.Begin(ctx, access)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if env.Storage = session; withSources != nil {
		withSources.Storage, env.Storage = session, withSources
	}
	var report *exec.Report
	run := func(ctx context.Context) (err error) {
		if job.Remeasure {
			report, err = session.Remeasure(ctx, job.Query.Root.Scan.Table, env.Workers)
		} else {
			report, err = exec.Run(ctx, job.Query, env)
		}
		return err
	}
	if job.Target == nil {
		err = run(ctx)
	} else {
		err = session.Replicate(ctx, &env, run)
	}
	if err != nil {
		return nil, err
	}
	outcome := &Outcome{Report: *report}
	if withSources != nil {
		outcome.Fetched = withSources.Fetched()
	}
	if job.Target != nil {
		outcome.Staged, err = session.Finish(ctx)
	}
	return outcome, err
}
