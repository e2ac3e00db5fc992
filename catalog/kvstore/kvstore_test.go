package kvstore_test

import (
	"testing"

	"github.com/joinbus/joinbus/catalog/catalogtest"
)

func TestConformance(t *testing.T) { catalogtest.Conform(t, catalogtest.KV(t)) }
