package pgstore_test

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/catalog/pgstore"
)

func TestConformance(t *testing.T) {
	address := os.Getenv("JOINBUS_TEST_POSTGRES")
	if address == "" {
		t.Skip("JOINBUS_TEST_POSTGRES names no database")
	}
	conn, err := pgx.Connect(t.Context(), address)
	catalogtest.Must(t, err)
	defer conn.Close(context.Background())
	schema := "test_" + strings.ToLower(rand.Text())
	_, err = conn.Exec(t.Context(), "CREATE SCHEMA "+schema)
	catalogtest.Must(t, err)
	defer func() {
		_, err := conn.Exec(t.Context(), "DROP SCHEMA "+schema+" CASCADE")
		catalogtest.Must(t, err)
	}()

	private, err := url.Parse(address)
	catalogtest.Must(t, err)
	query := private.Query()
	query.Set("search_path", schema)
	private.RawQuery = query.Encode()
	store, err := pgstore.Open(t.Context(), private.String())
	catalogtest.Must(t, err)
	defer store.Close()
	catalogtest.Conform(t, store)
}
