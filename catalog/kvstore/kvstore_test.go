package kvstore_test

import (
	"testing"

	"github.com/joinbus/joinbus/catalog/catalogtest"
	"github.com/joinbus/joinbus/catalog/kvstore"
)

func TestLeasedConformance(t *testing.T) {
	catalogtest.Conform(t, catalogtest.KV(t).(*kvstore.Store).Lease())
}

func TestConformance(t *testing.T) { catalogtest.Conform(t, catalogtest.KV(t)) }
