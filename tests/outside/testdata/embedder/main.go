// A program of another module, which embeds a node and runs a join.
package main

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/joinbus/joinbus"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	cluster, err := joinbus.Start(ctx, joinbus.Config{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	conn, err := cluster.Conn()
	if err != nil {
		return err
	}
	defer conn.Close()
	client := joinbus.NewClient(conn)
	for table, csv := range map[string]string{"customers": "id,name\n1,Ada\n2,Bo\n3,Cy\n", "orders": "customer,amount\n1,10\n2,5\n1,20\n"} {
		if _, err := client.Load(ctx, table, strings.NewReader(csv), joinbus.LoadOptions{}); err != nil {
			return err
		}
	}
	rows, err := client.Query(ctx, "SELECT name, sum(amount) AS total FROM customers JOIN orders ON customer = id GROUP BY name ORDER BY name")
	if err != nil {
		return err
	}
	return rows.Write(os.Stdout, "csv")
}
