// Package music is a streaming service's tables and twenty joins over them. They
// have what TPC-H lacks: text and UUID keys, many-to-many links, skew and NULLs.
package music

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/dataset"
)

var (
	//go:embed tables.sql
	tablesSQL string
	//go:embed queries.sql
	queriesSQL string
)

// Schema has four million plays at scale 1. Logs and imports have no key.
var Schema = dataset.Schema{
	Name: "Music", Prefix: "music", Database: "music.duckdb",
	Tables: []dataset.Table{
		{Name: "countries"},
		{Name: "campaigns"},
		{Name: "rates"},
		{Name: "artists", Key: "handle"},
		{Name: "tracks", Key: "isrc"},
		{Name: "track_tags"},
		{Name: "listeners", Key: "id"},
		{Name: "subscriptions", Key: "listener"},
		{Name: "follows", Key: "listener"},
		{Name: "newsletter"},
		{Name: "playlists", Key: "id"},
		{Name: "playlist_tracks", Key: "playlist"},
		{Name: "plays"},
	},
	Generate: func(scale float64) string {
		return fmt.Sprintf("CREATE TEMP MACRO scaled(n) AS CAST(ceil(n * CAST(%g AS double)) AS bigint);\n%s", scale, strings.TrimSuffix(tablesSQL, ";\n"))
	},
	Queries: func(*dataset.Data) ([]dataset.Query, error) {
		var queries []dataset.Query
		for text := range strings.SplitSeq(queriesSQL, "\n\n") {
			_, sql, _ := strings.Cut(text, "\n") // the first line says what it asks
			queries = append(queries, dataset.Query{Name: fmt.Sprintf("Q%d", len(queries)+1), SQL: sql})
		}
		return queries, nil
	},
}
