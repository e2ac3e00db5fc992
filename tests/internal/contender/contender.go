// Package contender runs the engines that the benchmark compares. Each is one or more
// child processes, so that its memory is its own and is all given back when it stops.
// They listen on loopback only. It needs Linux.
package contender

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/joinbus/joinbus/tests/internal/answer"
)

// Contender is a running engine that holds the tables.
type Contender interface {
	Query(ctx context.Context, sql string) (*answer.Table, Traffic, error)
	PIDs() []int
	Stop()
}

// Traffic is what an engine says that it exchanged for a query.
type Traffic struct{ Bytes, Messages int64 }

// Source is a table's Parquet file, with the column, if any, that joinbus keys it by.
type Source struct{ Table, Path, Key string }

var (
	average      = regexp.MustCompile(`\bavg\((\w+)\)`)
	groupByAlias = regexp.MustCompile(`GROUP BY\s+supplier_no\b`)
)

// forPeers respells a TPC-H query for Trino and Spark. They round a quotient of decimals
// to a few digits, which changes answers, so they divide in floating point as DuckDB does.
func forPeers(sql string) string {
	sql = average.ReplaceAllString(sql, "(sum($1) / count($1))")
	sql = strings.ReplaceAll(sql, " / ", " * 1e0 / ")
	sql = groupByAlias.ReplaceAllString(sql, "GROUP BY l_suppkey")
	return strings.TrimRight(sql, "; \n")
}

// column is a result column as Trino and Spark describe it.
type column struct{ Name, Type string }

// tableOf types the rows of a peer's JSON, decoded with UseNumber.
func tableOf(start time.Time, columns []column, rows [][]any) *answer.Table {
	var names []string
	for c, column := range columns {
		names = append(names, column.Name)
		for _, row := range rows {
			if text, ok := row[c].(string); ok && strings.HasPrefix(column.Type, "decimal") {
				row[c] = answer.Decimal(text)
			} else if number, ok := row[c].(json.Number); ok && column.Type == "double" {
				row[c], _ = number.Float64() // it was written from a double
			}
		}
	}
	return answer.New(start, names, rows, func(value any) any { return value })
}
