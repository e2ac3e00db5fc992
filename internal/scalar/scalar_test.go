package scalar

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/vector"
)

func TestParseAndFormat(t *testing.T) {
	const same, refused = "=", "!"
	money, widest := vector.DecimalOf(5, 2), vector.DecimalOf(38, 38)
	pair := vector.StructOf(vector.Field{Name: "a", Type: vector.TextType}, vector.Field{Name: "b", Type: vector.ListOf(vector.BoolType)})
	for _, c := range []struct {
		t     vector.Type
		cases map[string]string
	}{
		{vector.SmallIntType, map[string]string{"-32768": same, "+007": "7", "32768": refused, "": refused, "-": refused, "1.0": refused}},
		{vector.BigIntType, map[string]string{"-9223372036854775808": same, "9223372036854775808": refused}},
		{money, map[string]string{
			"1": "1.00", "-.005": "-0.01", "-0.004": "0.00", "999.994": "999.99", "999.995": refused, "12e-1": "1.20", "5e-3": "0.01",
			"5e-4": "0.00", "0e999": "0.00", "1e999": refused, "1e": refused, ".": refused, "NaN": refused, "1." + strings.Repeat("9", 99): "2.00",
		}},
		{widest, map[string]string{"-0." + strings.Repeat("9", 38): same, "0." + strings.Repeat("0", 37) + "1": same, "1": refused}},
		{vector.DoubleType, map[string]string{
			"0.1": same, "-0": same, "1e+15": same, "0.0001": same, "1e-05": same, "nan": "NaN", "-Infinity": same,
			"9007199254740993": "9.007199254740992e+15", "1e999": refused, "0x10": refused, "1_0": refused,
		}},
		{vector.RealType, map[string]string{"0.1": same, "0.0001": same, "1e+06": same, "1e39": refused}},
		{vector.BoolType, map[string]string{"T": "true", "off": "false", "2": refused}},
		{vector.BytesType, map[string]string{`\x00ff`: same, "a": `\x61`, `\x0`: refused, `\9`: refused}},
		{vector.DateType, map[string]string{
			"2000-02-29": same, "1900-02-29": refused, "0000-01-01": refused, "4714-11-24 BC": same, "4714-11-23 BC": refused,
			"294246-12-31": same, "294247-01-01": refused, "2024/3/1": "2024-03-01", "2024-01-01x": refused,
		}},
		{vector.TimestampType, map[string]string{
			"1969-12-31 23:59:59.999999": same, "0001-01-01 00:00:00 BC": same, "294246-12-31 23:59:59.999999": same,
			"2024-01-01T24:00": "2024-01-02 00:00:00", "2024-01-01 10:60": refused, "2024-01-01 10:00 Local": refused,
		}},
		{vector.TimestampTZType, map[string]string{"2024-01-01 00:00:00+00": same, "2024-01-01T00:00-0130": "2024-01-01 01:30:00+00"}},
		{vector.TimeType, map[string]string{"01:02:03.04": same, "12:00 am": "00:00:00", "24:01": refused, "2024-01-01": refused}},
		{vector.IntervalType, map[string]string{
			"00:00:00": same, "-1 years -2 mons +3 days -100:00:00.5": same, "P1W": "7 days", "": refused, "P": refused,
			"1 2": refused, "999999999 years": refused, "9223372036854775807 hours": refused,
		}},
		{vector.ListOf(pair), map[string]string{"{}": same, `{"(\"x \"\"y\",\"{t,f}\")",NULL,"(,)"}`: same, `{"(a)"}`: refused, "{,}": refused}},
	} {
		for text, want := range c.cases {
			value, err := Parse(c.t, text)
			got := refused
			if err == nil {
				got = Format(c.t, value)
			} else if fault.From(err).Code != fault.Data {
				t.Errorf("%s %q: error %v is not a data error", c.t, text, err)
			}
			if got != want && (want != same || got != text) {
				t.Errorf("%s %q: got %q, want %q", c.t, text, got, want)
			}
		}
	}
}

func TestDeepValuesStaySmallAndReadBack(t *testing.T) {
	typ, value := vector.TextType, vector.Value{Text: `a "b" (c) {d}\`}
	for depth := range vector.MaxNesting {
		if typ, value = vector.ListOf(typ), (vector.Value{Items: []vector.Value{value}}); depth%3 != 0 {
			typ.Kind = vector.Struct
		}
		text := Format(typ, value)
		if back, err := Parse(typ, text); err != nil || len(text) > 1000 || vector.CompareValues(typ, back, value) != 0 {
			t.Fatalf("depth %d: %.1000s read back as %v, %v", depth, text, back, err)
		}
	}
}

func TestInt128AgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	draw := func() Int128 {
		x := Int128{r.Int64() >> r.IntN(64), r.Uint64()}
		if r.IntN(2) == 0 {
			x = Int128{0, x.Lo >> r.IntN(64)}
		}
		return x.negatedIf(r.IntN(2) == 0)
	}
	toBig := func(x Int128) *big.Int {
		high := big.NewInt(x.Hi)
		return high.Add(high.Lsh(high, 64), new(big.Int).SetUint64(x.Lo))
	}
	for range 20000 {
		x, y := draw(), draw()
		check := func(name string, got Int128, ok bool, want *big.Int) {
			if ok != (want.BitLen() < 128) || ok && toBig(got).Cmp(want) != 0 {
				t.Fatalf("%s of %v and %v: got %v, %t; want %v", name, toBig(x), toBig(y), toBig(got), ok, want)
			}
		}
		sum, ok := x.Add(y)
		check("sum", sum, ok, new(big.Int).Add(toBig(x), toBig(y)))
		product, ok := x.Mul(y)
		check("product", product, ok, new(big.Int).Mul(toBig(x), toBig(y)))
		if y != (Int128{}) {
			quotient, remainder := x.QuoRem(y)
			check("quotient", quotient, true, new(big.Int).Quo(toBig(x), toBig(y)))
			check("remainder", remainder, true, new(big.Int).Rem(toBig(x), toBig(y)))
		}
		if !x.Fits(vector.MaxPrecision) {
			continue
		}
		scale := uint8(r.IntN(vector.MaxPrecision + 1))
		exact := new(big.Rat).SetFrac(toBig(x), toBig(Pow10(int(scale))))
		text := string(AppendDecimal(nil, x, scale))
		back, ok := ParseDecimal(text, vector.MaxPrecision, scale)
		check("text", back, ok, toBig(x))
		high, low := x.Split()
		if nearest, _ := exact.Float64(); text != exact.FloatString(int(scale)) || x.Float(scale) != nearest ||
			Join(high, low) != x || (high == 0) != toBig(x).IsInt64() {
			t.Fatalf("%v: text %s, double %v, halves %d and %d", exact, text, x.Float(scale), high, low)
		}
	}
}

func TestCalendarAgreesWithTime(t *testing.T) {
	check := func(days int64) {
		wantYear, wantMonth, wantDay := time.Unix(days*86400, 0).UTC().Date()
		year, month, day := Civil(days)
		if year != wantYear || month != int(wantMonth) || day != wantDay || Days(year, month, day) != days || day > MonthLength(year, month) {
			t.Fatalf("day %d: got %d-%d-%d, want %d-%d-%d", days, year, month, day, wantYear, wantMonth, wantDay)
		}
	}
	for days := range int64(eraDays + 1000) {
		check(days - 30000)
	}
	for days := int64(math.MinInt32); days <= math.MaxInt32; days += 999_983 {
		check(days)
	}
}

func TestCellParsersDoNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		ParseInt("-123")
		ParseFloat("1.5e10", 64)
		ParseDecimal("12345678901234567890.125", 38, 2)
		ParseTimestamp("2024-02-29T10:00:00.5+02:00")
		ParseBool("TRUE")
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
