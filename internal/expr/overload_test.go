package expr

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// edgeValues returns, for each kind, the literals most likely to upset a function.
func edgeValues(t *testing.T) (byKind map[vector.Kind][]*Expr, all []*Expr) {
	const nines = "99999999999999999999999999999999999999"
	moments := []string{"4714-11-24 BC", "294246-12-31 23:59:59.999999", "1970-01-01"}
	byKind = map[vector.Kind][]*Expr{}
	for _, c := range []struct {
		t     vector.Type
		texts []string
	}{
		{vector.BoolType, []string{"t", "f"}},
		{vector.SmallIntType, []string{"0", "1", "-1", "2", "-32768"}},
		{vector.BigIntType, []string{"-9223372036854775808", "9223372036854775807"}},
		{vector.DecimalOf(38, 0), []string{nines, "-" + nines, "0"}},
		{vector.DecimalOf(38, 38), []string{"-." + nines}},
		{vector.DecimalOf(3, 2), []string{"9.99", "-0.5"}},
		{vector.DoubleType, []string{"NaN", "-Inf", "1e308", "-0", "0.5"}},
		{vector.TextType, []string{"", "ż", `\`, "year", "epoch", "UTC", "YYYY", "%(", "1"}},
		{vector.BytesType, []string{"", `\xff`}},
		{vector.DateType, moments}, {vector.TimestampType, moments}, {vector.TimestampTZType, moments},
		{vector.TimeType, []string{"00:00", "24:00"}},
		{vector.IntervalType, []string{"0", "-290000 years", "100000000 days", "1 month -30 days"}},
		{vector.ListOf(vector.BigIntType), []string{"{}", "{NULL,2,1}"}},
		{vector.ListOf(vector.StructOf(vector.Field{Name: "a", Type: vector.TextType})), []string{"{(b),NULL,()}"}},
	} {
		byKind[c.t.Kind] = append(byKind[c.t.Kind], Null(c.t))
		for _, text := range c.texts {
			e, err := parseLiteral(text, c.t)
			if err != nil {
				t.Fatal(err)
			}
			byKind[c.t.Kind], all = append(byKind[c.t.Kind], e), append(all, e)
		}
	}
	return byKind, append(all, Null(vector.NullType), Untyped("1"), Untyped("{1}"))
}

// Whatever its arguments, a call gives a value of its type or an error that CanFail foretold.
func TestEveryOverloadSurvivesEdgeValues(t *testing.T) {
	byKind, all := edgeValues(t)
	r := rand.New(rand.NewPCG(7, 8))
	for _, name := range slices.Sorted(maps.Keys(forms)) {
		for _, f := range forms[name] {
			for range 150 {
				var args []*Expr
				var ids []ColumnID
				batch := &vector.Batch{Len: 2}
				for k := range f.required + r.IntN(len(f.params)-f.required+1+2*vector.Bit(f.repeats)) {
					choices := byKind[f.param(k).typ.Kind]
					if choices == nil || r.IntN(8) == 0 {
						choices = all
					}
					arg := choices[r.IntN(len(choices))]
					if r.IntN(2) == 0 {
						ids, batch.Columns = append(ids, ColumnID(k+1)), append(batch.Columns, vector.Of(arg.Type, vector.NullValue, *arg.Value))
						arg = Ref(ColumnID(k+1), arg.Type)
					}
					args = append(args, arg)
				}
				e, err := Call(name, args...)
				if name == CastTo {
					e, err = Cast(args[0], all[r.IntN(len(all))].Type)
				}
				if err == nil && !checkCall(t, e, ids, batch) {
					break
				}
			}
		}
	}
}

func checkCall(t *testing.T, e *Expr, ids []ColumnID, batch *vector.Batch) bool {
	program, _ := Compile([]*Expr{e}, ids)
	results, err := program.Eval(batch)
	switch {
	case err != nil && (fault.From(err).Code == fault.TooLarge || fault.From(err).Code == fault.Data && e.CanFail()):
		return true
	case err == nil && results[0].Len == batch.Len && results[0].Type.Equal(e.Type):
		if results[0].IsNull(1) || e.Type.Kind != vector.Int && e.Type.Kind != vector.Decimal {
			return true
		}
		if _, err = scalar.Parse(e.Type, string(scalar.Append(nil, results[0], 1))); err == nil {
			return true
		}
	}
	t.Errorf("%s of type %s: error %v", e, e.Type, err)
	return false
}
