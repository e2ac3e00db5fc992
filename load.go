package joinbus

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/ingest"
	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/vector"
)

// Mode says what a load does to a table that exists. Each also creates one that does not.
type Mode string

// The modes.
const (
	Create  = Mode(protocol.Create)  // an existing table is an error
	Append  = Mode(protocol.Append)  // the rows are added
	Replace = Mode(protocol.Replace) // the table is replaced, columns and all
	Upsert  = Mode(protocol.Upsert)  // the rows take the place of those with the same key
)

// LoadOptions say where rows go and how files are read. The zero value creates
// a table and leaves everything else to the files.
type LoadOptions struct {
	Mode   Mode
	Key    []string // the columns that place rows on shards
	SortBy []string // the columns that order the rows of each shard

	// Columns is "NAME [TYPE] [NOT NULL], ...". It names the columns in order, or
	// gives types to some of a header's.
	Columns   string
	Format    string   // "csv", "json" or "parquet"
	NoHeader  bool     // the first row of a CSV file is data
	Skip      int      // lines above the header
	Nulls     []string // unquoted cells that mean NULL, beside the empty one
	Separator string   // one character, or "tab"
	Quotes    string   // how a quote within a cell is written: "doubled", "backslash" or "none"
	Encoding  string   // a name such as "windows-1252"
	DateOrder string   // "dmy" or "mdy"
	Decimal   string   // the decimal mark, "." or ","

	// Stdin is what the path "-" stands for.
	Stdin io.Reader
	// Schema, if set, is told the columns that were chosen, and what else is worth
	// knowing about how the files were read, before any row is sent.
	Schema func(columns []Column, notes []string)
	// Progress, if set, is told how many of the input's bytes are done. Calls do not overlap.
	Progress func(done, total int64)
}

// LoadFiles loads Parquet, CSV or JSON files, which this program reads. A path
// may be a pattern or a folder. A load that fails or is cancelled leaves the
// table as it was.
func (c *Client) LoadFiles(ctx context.Context, table string, paths []string, options LoadOptions) (Stats, error) {
	if options.Stdin == nil && slices.Contains(paths, "-") {
		return Stats{}, fault.New(fault.Invalid, `the path "-" needs LoadOptions.Stdin`)
	}
	sources, err := ingest.Glob(paths, options.Stdin)
	if err != nil {
		return Stats{}, err
	}
	return c.load(ctx, table, sources, options)
}

// Load is [Client.LoadFiles] for the contents of one file.
func (c *Client) Load(ctx context.Context, table string, contents io.Reader, options LoadOptions) (Stats, error) {
	return c.load(ctx, table, []ingest.Source{{Name: "the input", Reader: contents}}, options)
}

func (c *Client) load(ctx context.Context, table string, sources []ingest.Source, options LoadOptions) (Stats, error) {
	reading, err := c.readingOptions(ctx, table, options)
	if err != nil {
		return Stats{}, err
	}
	input, err := ingest.Open(ctx, sources, reading)
	if err != nil {
		return Stats{}, err
	}
	defer input.Close()
	if options.Schema != nil {
		options.Schema(columnsOf(input.Fields()), input.Notes())
	}
	load := &protocol.Load{Table: table, Fields: input.Fields(), Key: options.Key, SortBy: options.SortBy, Mode: protocol.Mode(options.Mode)}
	for _, column := range reading.Columns {
		if column.NotNull {
			load.NotNull = append(load.NotNull, column.Name)
		}
	}
	return c.requests.Load(ctx, load, func(ctx context.Context, send func(protocol.Chunk) error) error {
		return ingest.Read(ctx, input, protocol.NewChunk, send)
	})
}

func (c *Client) readingOptions(ctx context.Context, table string, options LoadOptions) (reading ingest.Options, err error) {
	reading = ingest.Options{
		Format: ingest.Format(options.Format), NoHeader: options.NoHeader, Skip: options.Skip, Nulls: options.Nulls,
		Separator: options.Separator, Encoding: options.Encoding, DateOrder: options.DateOrder, Decimal: options.Decimal,
		Quotes: options.Quotes, Progress: options.Progress,
	}
	if options.Columns != "" {
		if reading.Columns, err = ingest.ParseColumns(options.Columns); err != nil {
			return reading, err
		}
	}
	if options.Mode == Append || options.Mode == Upsert {
		reading.Table, err = c.tableColumns(ctx, table)
	}
	return reading, err
}

// tableColumns returns the columns of the table that a load adds to, if there is one.
func (c *Client) tableColumns(ctx context.Context, name string) ([]ingest.Column, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(status.Tables, func(t TableStatus) bool { return t.Name == name })
	if at < 0 {
		at = slices.IndexFunc(status.Tables, func(t TableStatus) bool { return strings.EqualFold(t.Name, name) })
	}
	if at < 0 {
		return nil, nil
	}
	table := status.Tables[at]
	// An empty result has the exact types, of which the status has only the names.
	result, err := c.requests.Query(ctx, protocol.Request{SQL: `SELECT * FROM "` + strings.ReplaceAll(table.Name, `"`, `""`) + `" LIMIT 0`})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var columns []ingest.Column
	for _, column := range table.Columns {
		at := slices.IndexFunc(result.Fields, func(field vector.Field) bool { return field.Name == column.Name })
		if at < 0 {
			return nil, fault.New(fault.Conflict, "the columns of %q changed as the load began; try again", table.Name)
		}
		for i, name := range append([]string{column.Name}, column.Aliases...) {
			columns = append(columns, ingest.Column{Name: name, Type: result.Fields[at].Type, NotNull: column.NotNull, Alias: i > 0})
		}
	}
	return columns, nil
}
