package main

import (
	"context"
	"fmt"
	"time"

	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
	"github.com/joinbus/joinbus/tests/internal/skew"
)

func benchSkew(ctx context.Context) error {
	duck, err := engine.OpenDuckDB("")
	if err != nil {
		return err
	}
	defer duck.Close()
	return withCluster(ctx, 3, func(cluster *engine.Joinbus) error {
		rows := int(*scale * 6e6)
		if err := skew.Load(ctx, cluster, duck, rows); err != nil {
			return err
		}
		fmt.Printf("%d rows joined to %d, nodes: %d, best of %d. Times are in ms.\n\n", rows, rows/2, *nodes, *runs)
		header("Join", "auto", "Over uniform", "shuffle", "Over uniform", "Rows received in the shuffle", "Most over the mean", "DuckDB")
		return profiled(func() error { return skewTable(ctx, cluster, duck) })
	})
}

func skewTable(ctx context.Context, cluster *engine.Joinbus, duck *engine.DuckDB) error {
	shuffle := script.Settings{Strategy: "shuffle"}
	var uniform []time.Duration
	for _, join := range skew.Joins {
		want, err := duck.Query(ctx, join.SQL, script.Settings{})
		if err != nil {
			return err
		}
		times, err := best(ctx, want, variant{engine: cluster, sql: join.SQL}, variant{cluster, join.SQL, shuffle}, variant{engine: duck, sql: join.SQL})
		if err != nil {
			return err
		}
		if uniform == nil {
			uniform = times
		}
		counts, imbalance, err := skew.Balance(ctx, cluster, join.SQL, shuffle)
		if err != nil {
			return err
		}
		row(join.Name, ms(times[0]), ratio(times[0], uniform[0]), ms(times[1]), ratio(times[1], uniform[1]),
			fmt.Sprint(counts), fmt.Sprintf("%.2f", imbalance), ms(times[2]))
	}
	return nil
}
