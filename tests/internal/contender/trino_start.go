package contender

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/joinbus/joinbus/tests/internal/engine"
)

// TrinoNodes is how many servers run. The coordinator is also a worker.
const TrinoNodes = 3

const trinoStartPatience = 15 * time.Minute

const trinoConfig = `coordinator=%t
http-server.http.port=%d
http-server.log.enabled=false
discovery.uri=%s
node.id=node-%d
node.environment=bench
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
node.external-address=127.0.0.1
plugin.dir=%[5]s/plugin
catalog.config-dir=%[5]s/catalog
query.max-memory-per-node=4GB
memory.heap-headroom-per-node=1GB
`

const hiveConfig = `connector.name=hive
hive.metastore=file
hive.metastore.catalog.dir=file://%s/metastore
`

var trinoJVM = []string{
	"-server", "-Xmx6G", "-XX:+UseG1GC", "-XX:G1HeapRegionSize=32M", "-XX:+ExplicitGCInvokesConcurrent", "-XX:+ExitOnOutOfMemoryError",
	"-XX:ReservedCodeCacheSize=512M", "-XX:PerMethodRecompilationCutoff=10000", "-XX:PerBytecodeRecompilationCutoff=10000",
	"-Djdk.attach.allowAttachSelf=true", "-Djdk.nio.maxCachedBufferSize=2000000", "-Dfile.encoding=UTF-8",
}

// StartTrino runs the trino-server of a conda environment, with its files in scratch.
func StartTrino(ctx context.Context, prefix, scratch, log string) (*Trino, error) {
	t := &Trino{scratch: scratch}
	if err := t.start(ctx, prefix, log); err != nil {
		t.Stop()
		return nil, err
	}
	return t, nil
}

func (t *Trino) start(ctx context.Context, prefix, log string) error {
	home, plugins, catalogs := filepath.Join(prefix, "opt", "trino-server"), filepath.Join(t.scratch, "plugin"), filepath.Join(t.scratch, "catalog")
	ports, err := freePorts(TrinoNodes)
	if err := errors.Join(err, os.Mkdir(plugins, 0o755), os.Mkdir(catalogs, 0o755),
		os.Symlink(filepath.Join(home, "plugin", "hive"), filepath.Join(plugins, "hive")),
		os.WriteFile(filepath.Join(catalogs, "hive.properties"), fmt.Appendf(nil, hiveConfig, t.scratch), 0o644)); err != nil {
		return err
	}
	for n, port := range ports {
		t.urls = append(t.urls, fmt.Sprintf("http://127.0.0.1:%d", port))
		config := filepath.Join(t.scratch, fmt.Sprintf("node-%d.properties", n))
		if err := os.WriteFile(config, fmt.Appendf(nil, trinoConfig, n == 0, port, t.urls[0], n, t.scratch), 0o644); err != nil {
			return err
		}
		p, err := start(ctx, fmt.Sprintf("%s.%d", log, n), nil, slices.Concat([]string{filepath.Join(prefix, "bin", "java")}, trinoJVM, []string{
			"-Djava.io.tmpdir=" + t.scratch, "-Dconfig=" + config, "-cp", filepath.Join(home, "lib", "*"), "io.trino.server.TrinoServer",
		})...)
		if err != nil {
			return err
		}
		t.nodes = append(t.nodes, p)
	}
	ctx, cancel := context.WithTimeout(ctx, trinoStartPatience)
	defer cancel()
	for {
		if err = t.ready(ctx); err == nil {
			return nil
		}
		for _, p := range t.nodes {
			select {
			case <-p.ended:
				return p.failure(errors.New("a Trino node ended as it started"))
			case <-ctx.Done():
				return p.failure(errors.Join(ctx.Err(), err))
			case <-time.After(500 * time.Millisecond):
			}
		}
	}
}

func (t *Trino) ready(ctx context.Context) error {
	for _, url := range t.urls {
		var info struct{ Starting bool }
		if err := request(ctx, http.MethodGet, url+"/v1/info", "", &info); err != nil {
			return err
		} else if info.Starting {
			return fmt.Errorf("%s is still starting", url)
		}
	}
	active, _, err := t.run(ctx, "SELECT node_id FROM system.runtime.nodes WHERE state = 'active'")
	if err == nil && len(active.Rows) != TrinoNodes {
		err = fmt.Errorf("only %d nodes are active", len(active.Rows))
	}
	return err
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

// Load declares an external table for each source, whose file must be on the
// same file system as the scratch directory, and gathers its statistics.
func (t *Trino) Load(ctx context.Context, sources []Source) error {
	duck, err := engine.OpenDuckDB("")
	if err != nil {
		return err
	}
	defer duck.Close()
	statements := []string{"CREATE SCHEMA hive.bench"}
	for _, source := range sources {
		var columns string
		folder := filepath.Join(t.scratch, source.Table)
		describe := "SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE FROM " + engine.Quote(source.Path) + ")"
		if err := errors.Join(duck.DB.QueryRowContext(ctx, describe).Scan(&columns),
			os.Mkdir(folder, 0o755), os.Link(source.Path, filepath.Join(folder, "rows.parquet"))); err != nil {
			return err
		}
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE %s (%s) WITH (format = 'PARQUET', external_location = %s)", source.Table, strings.ToLower(columns), engine.Quote("file://"+folder)),
			"ANALYZE "+source.Table)
	}
	for _, sql := range statements {
		if _, _, err := t.run(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}
