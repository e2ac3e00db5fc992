package ingest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/sql"
	"github.com/joinbus/joinbus/internal/vector"
)

// Format is a kind of file.
type Format string

// The formats. JSON covers both JSON Lines and one array of records.
const (
	CSV     Format = "csv"
	JSON    Format = "json"
	Parquet Format = "parquet"
)

// Quotings are the ways in which CSV files write a quote within a cell. The first is the default.
var Quotings = []string{"doubled", "backslash", "none"}

// Column is a column that the user declared or that a table already has.
type Column struct {
	Name    string
	Type    vector.Type // the zero Type leaves it to the data
	NotNull bool
	Alias   bool // a further name of a table's column, with no place of its own
}

// Options say how to read files. The zero value leaves everything to the
// files. Error messages name each option by the flag in its comment.
type Options struct {
	// Columns (--columns) name the columns in order, or give types to some of a header's.
	Columns []Column
	// Table is the table that the rows will be added to, if any. Columns of the
	// same name keep its spelling, and its type unless that must widen.
	Table []Column

	Format    Format   // --input-format
	NoHeader  bool     // --no-header: the first row is data
	Skip      int      // --skip: lines above the header
	Nulls     []string // --null: unquoted cells that mean NULL, beside the empty one
	Separator string   // --separator: one character, or "tab"
	Quotes    string   // --quotes: one of Quotings
	Encoding  string   // --encoding: a name such as windows-1252
	DateOrder string   // --date-order: "dmy" or "mdy"
	Decimal   string   // --decimal: the decimal mark, "." or ","

	// Progress, if set, is told how many of the input's bytes are done. Calls do not
	// overlap. A text file is read twice, and each pass counts for half of its bytes.
	Progress func(done, total int64)

	chunkBytes int
}

var notNull = regexp.MustCompile(`(?i)\s+not\s+null\s*(,|$)`)

// ParseColumns parses 'NAME [TYPE] [NOT NULL], ...'.
func ParseColumns(list string) ([]Column, error) {
	// What comes before NOT NULL is a whole list of columns, unless those words are inside quotes.
	required, bare := map[int]bool{}, []byte(list)
	for _, at := range notNull.FindAllStringSubmatchIndex(list, -1) {
		if before, err := sql.ParseColumns(string(bare[:at[0]])); err == nil {
			required[len(before)-1] = true
			copy(bare[at[0]:], strings.Repeat(" ", at[2]-at[0]))
		}
	}
	fields, err := sql.ParseColumns(string(bare))
	columns := make([]Column, len(fields))
	for i, field := range fields {
		columns[i] = Column{Name: field.Name, Type: field.Type, NotNull: required[i]}
	}
	return columns, err
}

// normalize checks the options, and gives each one spelling.
func (o *Options) normalize() error {
	o.chunkBytes = cmp.Or(o.chunkBytes, defaultChunkBytes)
	o.DateOrder = strings.ToLower(o.DateOrder)
	if format, ok := extensions["."+strings.ToLower(string(o.Format))]; ok {
		o.Format = format
	}
	if o.Separator == "tab" || o.Separator == `\t` {
		o.Separator = "\t"
	}
	if len(o.Nulls) == 0 {
		o.Nulls = nil
	}
	_, unknownEncoding := htmlindex.Get(cmp.Or(o.Encoding, "utf-8"))
	switch {
	case !slices.Contains([]Format{"", CSV, JSON, Parquet}, o.Format):
		return fault.New(fault.Invalid, "--input-format is %q, but must be csv, json or parquet", o.Format)
	case len(o.Separator) > 1 || strings.ContainsAny(o.Separator, "\"\r\n") || !utf8.ValidString(o.Separator):
		return fault.New(fault.Invalid, "--separator is %q, but must be tab or one ASCII character other than a quote", o.Separator)
	case o.Quotes != "" && !slices.Contains(Quotings, o.Quotes):
		return fault.New(fault.Invalid, "--quotes is %q, but must be one of %s", o.Quotes, strings.Join(Quotings, ", "))
	case !slices.Contains([]dateOrder{"", dayFirst, monthFirst}, dateOrder(o.DateOrder)):
		return fault.New(fault.Invalid, "--date-order is %q, but must be dmy or mdy", o.DateOrder)
	case !slices.Contains([]string{"", ".", ","}, o.Decimal):
		return fault.New(fault.Invalid, "--decimal is %q, but must be a point or a comma", o.Decimal)
	case o.Skip < 0:
		return fault.New(fault.Invalid, "--skip is %d, but cannot be negative", o.Skip)
	case unknownEncoding != nil:
		return fault.New(fault.Invalid, "--encoding is %q, which is not a known name such as utf-8, utf-16le, windows-1252 or shift_jis", o.Encoding)
	}
	return nil
}

// allowed returns the readings that the options leave open.
func (o *Options) allowed() readings {
	excluded := map[string]readings{".": asComma, ",": asPoint, string(dayFirst): asMonthFirst, string(monthFirst): asDayFirst}
	return asAnything &^ excluded[o.Decimal] &^ excluded[o.DateOrder]
}

// wantsText reports whether the named column is text whatever its values.
func (o *Options) wantsText(name string) bool {
	column, _ := findColumn(o.Columns, name)
	if column.Type.Kind == vector.Null {
		column, _ = findColumn(o.Table, name)
	}
	return column.Type.Kind == vector.Text
}
