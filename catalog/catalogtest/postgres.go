package catalogtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres returns the URL of a schema that ends with the test, which it skips if there is no database.
func Postgres(t testing.TB) string {
	address := os.Getenv("JOINBUS_TEST_POSTGRES")
	if address == "" {
		t.Skip("JOINBUS_TEST_POSTGRES names no database")
	}
	conn, err := pgx.Connect(t.Context(), address)
	Must(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		defer conn.Close(ctx)
		_, err := conn.Exec(ctx, "DROP SCHEMA "+schema+" CASCADE")
		Must(t, err)
	})
	_, err = conn.Exec(t.Context(), "CREATE SCHEMA "+schema)
	Must(t, err)

	private, err := url.Parse(address)
	Must(t, err)
	query := private.Query()
	query.Set("search_path", schema)
	private.RawQuery = query.Encode()
	return private.String()
}
