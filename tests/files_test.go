package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/node"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// publicData returns a folder of public sample files, which are kept beside the repository.
func publicData(t *testing.T, name string) string {
	dir := filepath.Join("..", "..", "shared", "data", name)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("the sample files are absent: %v", err)
	}
	return dir
}

func TestOpenFlights(t *testing.T) {
	dir := publicData(t, "openflights")
	cluster, duck := shared(t, threeNodes), oracle(t)
	for table, columns := range map[string]string{
		"airlines": "id integer, name text, alias text, iata text, icao text, callsign text, country text, active text",
		"airports": "id integer, name text, city text, country text, iata text, icao text, latitude float8, longitude float8, " +
			"feet integer, utc_offset float8, dst text, timezone text, kind text, source text",
		"routes": "airline text, airline_id integer, source text, source_id integer, target text, target_id integer, " +
			"codeshare text, stops integer, equipment text",
	} {
		path := filepath.Join(dir, table+".dat")
		must(duck.DB.Exec(fmt.Sprintf(`CREATE TABLE %s (%s); COPY %[1]s FROM %[3]s
			(FORMAT csv, HEADER false, NULLSTR ['\N', ''], ALLOW_QUOTED_NULLS false, AUTO_DETECT false)`, table, columns, engine.Quote(path))))(t)
		// joinbus is given the names, and finds the types itself.
		names := strings.NewReplacer(" integer", "", " text", "", " float8", "").Replace(columns)
		must(cluster.Client.LoadFiles(t.Context(), table, []string{path}, joinbus.LoadOptions{Columns: names, NoHeader: true, Nulls: []string{`\N`}}))(t)
		ask(t, duck, "SELECT * FROM "+table).answered(t, cluster, "auto")
	}
	for _, sql := range []string{
		`SELECT l.name, s.name, d.city, r.equipment FROM routes r JOIN airlines l ON l.id = r.airline_id
			JOIN airports s ON s.id = r.source_id JOIN airports d ON d.id = r.target_id`,
		`SELECT s.country, l.active, count(*), count(DISTINCT r.target) FROM routes r
			LEFT JOIN airports s ON s.iata = r.source FULL JOIN airlines l ON l.id = r.airline_id GROUP BY 1, 2`,
		`SELECT a.source, count(*) AS n FROM routes a JOIN routes b ON b.source_id = a.target_id AND b.airline = a.airline
			GROUP BY 1 ORDER BY n DESC, 1 LIMIT 20`,
	} {
		ask(t, duck, sql).answeredAlways(t, cluster)
	}
}

// TestParquetFiles reads the files of many writers as DuckDB does.
func TestParquetFiles(t *testing.T) {
	paths := must(filepath.Glob(filepath.Join(publicData(t, "parquet-testing"), "*.parquet")))(t)
	cluster, duck := shared(t, threeNodes), oracle(t)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			_, err := cluster.Client.LoadFiles(t.Context(), "sample", []string{path}, joinbus.LoadOptions{Mode: joinbus.Replace})
			check(t, err)
			source := "FROM " + engine.Quote(path)
			if filepath.Base(path) == "int96_from_spark.parquet" {
				// One value lies in the year 290000, where DuckDB's reader overflows.
				source = "SELECT CASE WHEN year(a) < 0 THEN TIMESTAMP '290000-12-30 23:00:00' ELSE a END " + source
			}
			want, err := duck.Query(t.Context(), source, script.Settings{})
			if err != nil {
				t.Skipf("DuckDB cannot read it: %v", err)
			}
			question{"SELECT * FROM sample", want}.answered(t, cluster, "auto")
		})
	}
}

// TestParquetTimeUnits joins timestamps that were stored in different units.
func TestParquetTimeUnits(t *testing.T) {
	cluster, duck := shared(t, threeNodes), oracle(t)
	const start = "TIMESTAMP '2029-11-20 21:15:00'"
	check(t, cluster.Mirror(t.Context(), duck, "coarse", "SELECT n, CAST("+start+" + to_milliseconds(n) AS timestamp_ms) AS t FROM range(50) r(n)", "t"))
	check(t, cluster.Mirror(t.Context(), duck, "fine", "SELECT n, "+start+" + to_microseconds(n * 250) AS t FROM range(100) r(n)", "t"))
	q := ask(t, duck, "SELECT coarse.n, fine.n FROM coarse JOIN fine ON CAST(coarse.t AS timestamp) = fine.t")
	if q.answeredAlways(t, cluster); len(q.want.Rows) != 25 {
		t.Errorf("DuckDB found %d pairs", len(q.want.Rows))
	}
}

// TestExternalTable queries partitioned Parquet files where they lie, and then changes one.
func TestExternalTable(t *testing.T) {
	skipIfShort(t)
	root, duck := t.TempDir(), oracle(t)
	dir := filepath.Join(root, "sales")
	must(duck.DB.Exec(fmt.Sprintf(`COPY (SELECT n, DATE '2030-01-01' + CAST(n %% 10 AS integer) AS day FROM range(5000) r(n))
		TO %s (FORMAT parquet, PARTITION_BY day); CREATE VIEW sales AS FROM %s`, engine.Quote(dir), engine.Quote(dir+"/*/*.parquet"))))(t)
	cluster := start(t, node.Config{Nodes: 3, ExternalRoot: root})
	must(cluster.Client.Register(t.Context(), joinbus.Registration{Table: "sales", Path: dir}))(t)
	ask(t, duck, "SELECT a.day, count(*), sum(b.n) FROM sales a JOIN sales b ON b.n = a.n + 3 GROUP BY 1").answeredAlways(t, cluster)
	stats := ask(t, duck, "SELECT sum(n % 7) FROM sales WHERE day = '2030-01-04'").answered(t, cluster, "auto")
	atMost(t, "rows read of one partition in ten", stats.RowsRead, 5000, 0.1)

	changed := must(filepath.Glob(dir + "/day=2030-01-04/*.parquet"))(t)[0]
	must(duck.DB.Exec("COPY (SELECT n FROM range(9000, 9010) r(n)) TO " + engine.Quote(changed)))(t)
	for _, sql := range []string{"SELECT count(*), max(n) FROM sales", "SELECT n FROM sales WHERE n > 8000"} {
		t.Log("after a file changed:", ask(t, duck, sql).rightOrError(t, cluster, script.Settings{}))
	}
	if _, err := cluster.Client.Register(t.Context(), joinbus.Registration{Table: "other", Path: t.TempDir()}); joinbus.CodeOf(err) != joinbus.CodeDenied {
		t.Errorf("a folder outside the root gave %v", err)
	}
}
