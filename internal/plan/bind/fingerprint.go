package bind

import (
	"hash/maphash"
	"math"

	"github.com/joinbus/joinbus/internal/expr"
	"github.com/joinbus/joinbus/internal/vector"
)

// exprIndex finds an item of a long list by its expression, without comparing that with every other.
type exprIndex struct{ positions map[uint64][]int }

func (x *exprIndex) add(e *expr.Expr, position int) {
	if x.positions == nil {
		x.positions = map[uint64][]int{}
	}
	key := fingerprint(e)
	x.positions[key] = append(x.positions[key], position)
}

// find returns the first position that may hold e and passes the test, or -1.
func (x *exprIndex) find(e *expr.Expr, test func(position int) bool) int {
	for _, position := range x.positions[fingerprint(e)] {
		if test(position) {
			return position
		}
	}
	return -1
}

var fingerprintSeed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(fingerprintSeed, [2]uint64{a, b}) }

// fingerprint is equal for expressions that are the Same.
func fingerprint(e *expr.Expr) uint64 {
	if e == nil {
		return 0
	}
	sum := mix(uint64(e.Column), maphash.String(fingerprintSeed, e.Func))
	if e.Value != nil {
		sum = mix(sum, valueFingerprint(*e.Value))
	}
	for _, arg := range e.Args {
		sum = mix(sum, fingerprint(arg))
	}
	return sum
}

func valueFingerprint(v vector.Value) uint64 {
	sum := mix(mix(uint64(v.Int), uint64(v.High)), mix(math.Float64bits(v.Float), maphash.String(fingerprintSeed, v.Text)))
	for _, item := range v.Items {
		sum = mix(sum, valueFingerprint(item))
	}
	return sum
}
