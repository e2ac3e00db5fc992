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
	Shards  int    `json:"shards"`
	// ExternalNATS and ExternalCatalog say whether it was made with --nats and --catalog.
	ExternalNATS    bool `json:"external_nats"`
	ExternalCatalog bool `json:"external_catalog"`
	// Catalog identifies the catalog of its blocks. It is empty until the first start has succeeded.
	Catalog string `json:"catalog,omitempty"`
}

// dataDir is a directory that this process has locked.
type dataDir struct {
	manifest
	path      string
	temporary bool
	lock      *flock.Flock
}

func nodeName(i int) string { return fmt.Sprint("node-", i+1) }

func openDataDir(config Config) (*dataDir, error) {
	d := &dataDir{path: config.DataDir, temporary: config.DataDir == "", manifest: manifest{
		Version: manifestVersion, Cluster: rand.Text(),
		Nodes: cmp.Or(config.Nodes, 1), Shards: cmp.Or(config.Shards, defaultShards),
		ExternalNATS: config.NATS != "", ExternalCatalog: config.Catalog != "",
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
	if err := d.load(config); err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *dataDir) load(config Config) error {
	path := filepath.Join(d.path, manifestName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(d.path, nodeName(0))); err == nil {
			return fault.New(fault.Corrupt, "%s holds %s but no %s; restore that file, or choose another directory", d.path, nodeName(0), manifestName)
		}
		return nil
	} else if err != nil {
		return err
	}
	var stored manifest
	if err := json.Unmarshal(data, &stored); err != nil {
		return fault.New(fault.Corrupt, "cannot read %s: %v", path, err)
	}
	d.manifest = stored
	made := func(how string, args ...any) error {
		return fault.New(fault.Invalid, "the data directory %s was made %s, which cannot be changed; start it that way, or choose another directory",
			d.path, fmt.Sprintf(how, args...))
	}
	with := map[bool]string{true: "with", false: "without"}
	switch {
	case d.Version != manifestVersion:
		return fault.New(fault.Unsupported, "the data directory %s has format %d, and this joinbus reads format %d", d.path, d.Version, manifestVersion)
	case d.Nodes < 1 || d.Nodes > maxNodes || d.Shards < 1 || d.Shards > maxShards:
		return fault.New(fault.Corrupt, "%s claims %d nodes and %d shards", path, d.Nodes, d.Shards)
	case config.Nodes != 0 && config.Nodes != d.Nodes:
		return made("with --nodes %d", d.Nodes)
	case config.Shards != 0 && config.Shards != d.Shards:
		return made("with %d shards", d.Shards)
	case (config.NATS != "") != d.ExternalNATS:
		return made("%s --nats", with[d.ExternalNATS])
	case (config.Catalog != "") != d.ExternalCatalog:
		return made("%s --catalog", with[d.ExternalCatalog])
	}
	return nil
}

// fresh reports whether no start has succeeded yet, so that the directory holds no table.
func (d *dataDir) fresh() bool { return d.Catalog == "" }

// claim marks a fresh directory before anything else is written to it.
func (d *dataDir) claim() error {
	if !d.fresh() {
		return nil
	}
	return d.save()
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
