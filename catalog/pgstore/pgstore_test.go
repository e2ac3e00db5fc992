package pgstore_test

import (
	"testing"

	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/catalog/pgstore"
)

func TestConformance(t *testing.T) {
	store, err := pgstore.Open(t.Context(), catalogtest.Postgres(t))
	catalogtest.Must(t, err)
	defer store.Close()
	catalogtest.Conform(t, store)
}
