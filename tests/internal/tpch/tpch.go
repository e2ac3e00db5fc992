// Package tpch makes TPC-H data and queries with DuckDB's generator.
package tpch

import (
	"fmt"

	"github.com/joinbus/joinbus/tests/internal/dataset"
)

// Schema keys each table by the first column of its primary key.
var Schema = dataset.Schema{
	Name: "TPC-H", Prefix: "sf", Database: "tpch.duckdb",
	Tables: []dataset.Table{
		{Name: "region", Key: "r_regionkey"},
		{Name: "nation", Key: "n_nationkey"},
		{Name: "supplier", Key: "s_suppkey"},
		{Name: "customer", Key: "c_custkey"},
		{Name: "part", Key: "p_partkey"},
		{Name: "partsupp", Key: "ps_partkey"},
		{Name: "orders", Key: "o_orderkey"},
		{Name: "lineitem", Key: "l_orderkey"},
	},
	Generate: func(scale float64) string { return fmt.Sprintf("CALL dbgen(sf = %g)", scale) },
	Queries:  queries,
}
