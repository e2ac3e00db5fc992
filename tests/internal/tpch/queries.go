package tpch

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/joinbus/joinbus/tests/internal/dataset"
)

// Brand joins the largest table to a fiftieth of another, off the larger one's key.
var Brand = dataset.Query{Name: "brand", SQL: `SELECT p_brand, count(*), sum(l_extendedprice)
FROM lineitem JOIN part ON l_partkey = p_partkey WHERE p_size = 17 GROUP BY p_brand`}

// queries returns the 22 published queries, named Q1 to Q22.
func queries(d *dataset.Data) ([]dataset.Query, error) {
	rows, err := d.DB.Query("SELECT query FROM tpch_queries() ORDER BY query_nr")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var queries []dataset.Query
	for rows.Next() {
		query := dataset.Query{Name: fmt.Sprintf("Q%d", len(queries)+1)}
		if err := rows.Scan(&query.SQL); err != nil {
			return nil, err
		}
		queries = append(queries, query)
	}
	return queries, rows.Err()
}

var (
	fromList = regexp.MustCompile(`(?i)(\bFROM\s+)(\w+(?: \w+)?(?:,\s*\w+(?: \w+)?)+)(\s+WHERE\b)`)
	comma    = regexp.MustCompile(`,\s*`)
)

// ShuffleFrom puts the tables of each comma-separated FROM list in a random order.
func ShuffleFrom(sql string, random *rand.Rand) string {
	return fromList.ReplaceAllStringFunc(sql, func(clause string) string {
		parts := fromList.FindStringSubmatch(clause)
		tables := comma.Split(parts[2], -1)
		random.Shuffle(len(tables), func(i, j int) { tables[i], tables[j] = tables[j], tables[i] })
		return parts[1] + strings.Join(tables, comma.FindString(parts[2])) + parts[3]
	})
}
