package joinbus_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/joinbus/joinbus"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// embedded returns a client of a throw-away node. With a server, use joinbus.Connect.
func embedded() (client *joinbus.Client, stop func()) {
	cluster, err := joinbus.Start(context.Background(), joinbus.Config{})
	check(err)
	conn, err := cluster.Conn()
	check(err)
	return joinbus.NewClient(conn), func() {
		conn.Close()
		check(cluster.Close())
	}
}

// A join on nodes inside the program.
func Example() {
	ctx := context.Background()
	cluster, err := joinbus.Start(ctx, joinbus.Config{})
	check(err)
	defer cluster.Close()
	conn, err := cluster.Conn()
	check(err)
	defer conn.Close()
	client := joinbus.NewClient(conn)

	customers := "id,name,region\n1,Anvil,north\n2,Bellows,south\n3,Crucible,north\n"
	_, err = client.Load(ctx, "customers", strings.NewReader(customers), joinbus.LoadOptions{Key: []string{"id"}})
	check(err)
	orders := "customer_id,total\n1,10.50\n1,4.25\n2,99.00\n3,7.00\n"
	_, err = client.Load(ctx, "orders", strings.NewReader(orders), joinbus.LoadOptions{Columns: "customer_id bigint, total decimal(9,2)"})
	check(err)

	rows, err := client.Query(ctx, `SELECT c.name, sum(o.total)
		FROM orders o JOIN customers c ON o.customer_id = c.id
		WHERE c.region = $1 GROUP BY c.name ORDER BY c.name`, "north")
	check(err)
	defer rows.Close()
	for rows.Next() {
		var name string
		var total joinbus.Decimal
		check(rows.Scan(&name, &total))
		fmt.Println(name, total)
	}
	check(rows.Err())
	// Output:
	// Anvil 14.75
	// Crucible 7.00
}

func ExampleClient_Exec() {
	client, stop := embedded()
	defer stop()
	stats, err := client.Exec(context.Background(), "CREATE TABLE squares AS SELECT i, i * i AS square FROM generate_series(1, $1) AS s(i)", 1000)
	check(err)
	fmt.Println(stats.Rows)
	// Output: 1000
}

func ExampleRows_Write() {
	client, stop := embedded()
	defer stop()
	rows, err := client.With(joinbus.Options{Strategy: joinbus.BloomShuffle}).Query(context.Background(),
		"SELECT i, i * 1.5 AS scaled FROM generate_series(1, 3) AS a(i) JOIN generate_series(2, 9) AS b(i) USING (i) ORDER BY i")
	check(err)
	check(rows.Write(os.Stdout, "csv"))
	// Output:
	// i,scaled
	// 2,3.0
	// 3,4.5
}

func ExampleRows_Records() {
	client, stop := embedded()
	defer stop()
	rows, err := client.Query(context.Background(), "SELECT * FROM generate_series(1, 100000)")
	check(err)
	var count int64
	for record, err := range rows.Records() {
		check(err)
		count += record.NumRows()
	}
	fmt.Println(count)
	// Output: 100000
}

func ExampleError() {
	client, stop := embedded()
	defer stop()
	_, err := client.Query(context.Background(), "SELECT * FROM missing")
	var failure *joinbus.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Code, failure.Position)
	}
	// Output: not_found 15
}
