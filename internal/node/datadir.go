package node

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/fault"
)

const (
	manifestName    = "joinbus.json"
	lockName        = "joinbus.lock"
	manifestVersion = 1
)

// manifest records how a data directory was made. Started in any other way, NATS
// would delete its streams, or the nodes would not find their blocks.
type manifest struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	Nodes   int    `json:"nodes"`
	// Name is that of its one node, if it was given one, and Peers whether that has routes to other processes.
	Name   string `json:"name,omitempty"`
	Peers  bool   `json:"peers,omitempty"`
	Shards int    `json:"shards"`
	// ExternalNATS and ExternalCatalog say whether it was made with --nats and --catalog.
	ExternalNATS    bool `json:"external_nats"`
	ExternalCatalog bool `json:"external_catalog"`
	// New says that it has not yet founded or joined a cluster, and so holds no table.
	New bool `json:"new,omitempty"`
	// Catalog identifies the catalog of its blocks, unless it is new.
	Catalog string `json:"catalog,omitempty"`
	// Refound says that its streams have moved into a cluster, which has no ring yet.
	Refound bool `json:"refound,omitempty"`
}

// dataDir is a directory that this process has locked.
type dataDir struct {
	manifest
	path      string
	temporary bool
	lock      *flock.Flock
	// growing says that the directory on disk is still a lone server's, and manifest what it is to become.
	growing bool
	// raised says that it has more nodes than the manifest on disk.
	raised bool
}

func (m manifest) nodeName(i int) string { return cmp.Or(m.Name, fmt.Sprint("node-", i+1)) }

// routed reports whether its embedded servers are part of a cluster.
func (m manifest) routed() bool { return !m.ExternalNATS && (m.Peers || m.Nodes > 1) }

func openDataDir(config Config, peers bool) (*dataDir, error) {
	d := &dataDir{path: config.DataDir, temporary: config.DataDir == "", manifest: manifest{
		Version: manifestVersion, Cluster: rand.Text(), New: true,
		Nodes: cmp.Or(config.Nodes, 1), Shards: cmp.Or(config.Shards, defaultShards),
		Name: config.Name, Peers: peers, ExternalNATS: config.NATS != "", ExternalCatalog: config.Catalog != "",
	}}
	var err error
	if d.temporary {
		d.path, err = os.MkdirTemp("", "joinbus-")
		return d, err
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	d.lock = flock.New(filepath.Join(d.path, lockName))
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	} else if !locked {
		return nil, fault.New(fault.Conflict, "another joinbus is using the data directory %s", d.path)
	}
	if err := d.load(config, peers); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *dataDir) load(config Config, peers bool) error {
	path := filepath.Join(d.path, manifestName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		for node := range maxNodes {
			if _, err := os.Stat(bus.NodeDir(d.path, node)); err == nil {
				return fault.New(fault.Corrupt, "%s holds %s but no %s; restore that file, or choose another directory", d.path, bus.NodeDir("", node), manifestName)
			}
		}
		return nil
	} else if err != nil {
		return err
	}
	var stored manifest
	if err := json.Unmarshal(data, &stored); err != nil {
		return fault.New(fault.Corrupt, "cannot read %s: %v", path, err)
	}
	if stored.Version == manifestVersion && stored.New { // no start has succeeded, so nothing binds this one
		d.Cluster = stored.Cluster
		return nil
	}
	d.manifest = stored
	d.Nodes = max(d.Nodes, config.Nodes)
	d.Peers = d.Peers || peers
	if d.growing = d.routed() && !stored.routed(); d.growing && config.Name != "" {
		d.Name = config.Name
	}
	made := func(how string, args ...any) error {
		return fault.New(fault.Invalid, "the data directory %s was made %s, which cannot be changed; start it that way, or choose another directory",
			d.path, fmt.Sprintf(how, args...))
	}
	with := map[bool]string{true: "with", false: "without"}
	switch {
	case d.Version != manifestVersion:
		return fault.New(fault.Unsupported, "the data directory %s has format %d, and this joinbus reads format %d", d.path, d.Version, manifestVersion)
	case stored.Nodes < 1 || stored.Nodes > maxNodes || d.Shards < 1 || d.Shards > maxShards:
		return fault.New(fault.Corrupt, "%s claims %d nodes and %d shards", path, stored.Nodes, d.Shards)
	case config.Nodes != 0 && config.Nodes < stored.Nodes:
		return fault.New(fault.Invalid, "the data directory %s was made with --nodes %d, which can be raised but not lowered", d.path, stored.Nodes)
	case config.Name != "" && stored.Nodes > 1:
		return made("with --nodes %d", stored.Nodes)
	case stored.Peers && !peers:
		return made("with --name %s, --cluster-listen and --peers", d.Name)
	case config.Shards != 0 && config.Shards != d.Shards:
		return made("with %d shards", d.Shards)
	case (config.NATS != "") != d.ExternalNATS:
		return made("%s --nats", with[d.ExternalNATS])
	case (config.Catalog != "") != d.ExternalCatalog:
		return made("%s --catalog", with[d.ExternalCatalog])
	case config.Name != "" && config.Name != d.nodeName(0) || d.Name != "" && d.Nodes > 1:
		return made("with --name %s", d.nodeName(0))
	}
	d.raised = !d.growing && d.Nodes > stored.Nodes
	return nil
}

// prepare readies the directory for its servers.
func (d *dataDir) prepare() error {
	if d.New || d.growing {
		// What an unfinished start left behind may be the Raft state of some other cluster.
		var stale []string
		for node := range maxNodes {
			stale = append(stale, bus.StoreDir(d.path, node, true))
		}
		if d.New {
			stale = append(stale, bus.StoreDir(d.path, 0, false))
		}
		for _, store := range stale {
			if err := os.RemoveAll(store); err != nil {
				return err
			}
		}
	}
	if d.New || d.raised {
		return d.save()
	}
	return nil
}

// save replaces the manifest atomically and durably.
func (d *dataDir) save() error {
	if d.temporary {
		return nil
	}
	data, err := json.MarshalIndent(d.manifest, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(d.path, manifestName)
	draft, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = draft.Write(append(data, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d *dataDir) close() error {
	if d.temporary {
		return os.RemoveAll(d.path)
	}
	return d.lock.Unlock()
}
