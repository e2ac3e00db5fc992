package expr

import (
	"math"
	"time"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

func timeFunctions() []function {
	swapped := func(name string, args []*Expr) (*Expr, error) { return Call(name, args[1], args[0]) }
	subtract := exactKernel(scalar.Int128.Sub)
	return append(extractFunctions(),
		checked("+", "date int -> date", exactKernel(scalar.Int128.Add)),
		checked("-", "date int -> date", subtract),
		safe("-", "date date -> int4", subtract),
		checked("+,-", "moment interval -> moment", ints(func(c *call) int64 {
			moment, ok := c.signedInterval().AddTo(c.int(0))
			c.check(ok)
			return moment
		})),
		checked("-", "moment moment -> interval", intervals(func(c *call) (scalar.Interval, bool) {
			difference := c.int(0) - c.int(1)
			return scalar.Interval{Days: difference / scalar.Day, Micros: difference % scalar.Day}, (difference < 0) == (c.int(0) < c.int(1))
		})),
		checked("+", "date time -> timestamp", exacts(func(c *call) (scalar.Int128, bool) {
			midnight, _ := c.decimal(0).Mul(scalar.Widen(scalar.Day))
			return midnight.Add(c.decimal(1))
		})),
		safe("+,-", "time interval -> time", ints(func(c *call) int64 {
			_, clock := scalar.FloorDiv(c.int(0)+c.signedInterval().Micros%scalar.Day, scalar.Day)
			return clock
		})),
		safe("-", "time time -> interval", ints(func(c *call) int64 { return c.int(0) - c.int(1) })),
		checked("+,-", "interval interval -> interval", intervals(func(c *call) (scalar.Interval, bool) {
			return c.interval(0).Add(c.signedInterval())
		})),
		checked("-", "interval -> interval", intervals(func(c *call) (scalar.Interval, bool) { return c.interval(0).Neg(), true })),
		checked("*", "interval double -> interval", intervals(func(c *call) (scalar.Interval, bool) {
			return scaleInterval(c.interval(0), c.float(1), 1)
		})),
		checked("/", "interval double -> interval", intervals(func(c *call) (scalar.Interval, bool) {
			if c.float(1) == 0 {
				c.raise(errDivisionByZero)
			}
			return scaleInterval(c.interval(0), 1, c.float(1))
		})),
		macro("+", "int date", swapped), macro("+", "time date", swapped), macro("+", "interval moment", swapped),
		macro("+", "interval time", swapped), macro("*", "double interval", swapped),

		checked("date_trunc", "text moment -> moment", ints(truncateMoment)).failing(unlessValid(0, unitLength)),
		checked("date_trunc", "text interval -> interval", intervals(truncateInterval)).failing(unlessValid(0, unitLength)),
		checked("date_bin", "interval moment moment -> moment", exacts(dateBin)),
		checked("age", "moment moment -> interval", intervals(age)),
		checked("justify_hours,justify_days,justify_interval", "interval -> interval", intervals(justify)),

		checked("make_date", "int int int -> date", ints(makeDate)),
		checked("make_time", "int int double -> time", ints(func(c *call) int64 { return makeTime(c, 0) })),
		checked("make_timestamp", "int int int int int double -> timestamp", ints(func(c *call) int64 {
			return makeDate(c)*scalar.Day + makeTime(c, 3)
		})),
		checked("make_interval", "int? int? int? int? int? int? double? -> interval", intervals(makeInterval)),
		checked("to_timestamp", "double -> timestamptz", exacts(func(c *call) (scalar.Int128, bool) {
			whole, part := math.Modf(c.float(0))
			micros, _ := scalar.Widen(int64(whole)).Shift(6)
			micros, _ = micros.Add(scalar.Widen(int64(math.RoundToEven(part * scalar.Second))))
			return micros, math.Abs(whole) < 1e15
		})),

		checked("timezone", "text timestamptz -> timestamp", zoneKernel(scalar.ToLocal)).failing(unlessValid(0, findZone)),
		checked("timezone", "text timestamp -> timestamptz", zoneKernel(scalar.FromLocal)).failing(unlessValid(0, findZone)),
		macro("timezone", "interval moment", bindOffsetZone),
	)
}

// signedInterval returns the interval that a + or a - adds.
func (c *call) signedInterval() scalar.Interval {
	if c.expr.Func == "-" {
		return c.interval(1).Neg()
	}
	return c.interval(1)
}

func scaleInterval(v scalar.Interval, factor, divisor float64) (scalar.Interval, bool) {
	scale := func(part int64) float64 { return float64(part) * factor / divisor }
	return scalar.FractionalInterval(scale(v.Months), scale(v.Days), scale(v.Micros))
}

func unitLength(unit string) (scalar.Interval, error) {
	_, length, ok := scalar.Unit(unit)
	if !ok {
		return length, fault.New(fault.Data, "%.80q is not a unit of time", unit)
	}
	return length, nil
}

func roundDown(value, step int64) int64 {
	_, excess := scalar.FloorDiv(value, step)
	return value - excess
}

// weekday counts from 0 on Monday.
func weekday(days int64) int64 { return days + 3 - roundDown(days+3, 7) }

func truncateMoment(c *call) int64 {
	unit, ok := compiled(c, c.text(0), unitLength)
	days, _ := scalar.FloorDiv(c.int(1), scalar.Day)
	switch {
	case !ok:
	case unit.Micros != 0:
		return roundDown(c.int(1), unit.Micros)
	case unit.Days == 7:
		days -= weekday(days)
	case unit.Months != 0:
		year, month, _ := scalar.Civil(days)
		// Centuries and millennia start with a year that ends in 1.
		origin := 12 * bit(unit.Months >= 1200)
		years, months := scalar.FloorDiv(roundDown(int64(12*year+month-1)-origin, unit.Months)+origin, 12)
		days = scalar.Days(int(years), int(months)+1, 1)
	}
	return days * scalar.Day
}

func truncateInterval(c *call) (scalar.Interval, bool) {
	unit, ok := compiled(c, c.text(0), unitLength)
	v := c.interval(1)
	switch {
	case !ok:
	case unit.Micros != 0:
		v.Micros -= v.Micros % unit.Micros
	case unit.Days != 0:
		v.Days, v.Micros = v.Days-v.Days%unit.Days, 0
	default:
		v = scalar.Interval{Months: v.Months - v.Months%unit.Months}
	}
	return v, true
}

func dateBin(c *call) (scalar.Int128, bool) {
	stride := c.int(0)
	if c.interval(0).Months != 0 || stride <= 0 {
		c.fail("date_bin needs a positive interval with no months or years")
		return scalar.Int128{}, true
	}
	_, past := scalar.FloorDiv(c.int(1), stride)
	_, originPast := scalar.FloorDiv(c.int(2), stride)
	_, excess := scalar.FloorDiv(past-originPast, stride)
	return c.decimal(1).Sub(scalar.Widen(excess))
}

// age subtracts field by field, borrowing days from the earlier moment's month.
func age(c *call) (scalar.Interval, bool) {
	lateDays, lateClock := scalar.FloorDiv(max(c.int(0), c.int(1)), scalar.Day)
	earlyDays, earlyClock := scalar.FloorDiv(min(c.int(0), c.int(1)), scalar.Day)
	lateYear, lateMonth, lateDay := scalar.Civil(lateDays)
	year, month, day := scalar.Civil(earlyDays)
	borrowed, micros := scalar.FloorDiv(lateClock-earlyClock, scalar.Day)
	v := scalar.Interval{Months: int64(12*(lateYear-year) + lateMonth - month), Days: int64(lateDay-day) + borrowed, Micros: micros}
	if v.Days < 0 {
		v.Months, v.Days = v.Months-1, v.Days+int64(scalar.MonthLength(year, month))
	}
	if c.int(0) < c.int(1) {
		v = v.Neg()
	}
	return v, true
}

func justify(c *call) (scalar.Interval, bool) {
	v, total := c.interval(0), c.int(0)
	switch c.expr.Func {
	case "justify_hours":
		total -= 30 * v.Months * scalar.Day
		v.Days, v.Micros = total/scalar.Day, total%scalar.Day
	case "justify_days":
		days := 30*v.Months + v.Days
		v.Months, v.Days = days/30, days%30
	default:
		v = scalar.Interval{Months: total / scalar.Day / 30, Days: total / scalar.Day % 30, Micros: total % scalar.Day}
	}
	return v, true
}

// makeDate reads a year, in which -1 is 1 BC, a month and a day.
func makeDate(c *call) int64 {
	year := c.int(0)
	days, ok := scalar.MakeDate(int(year+bit(year < 0)), int(c.int(1)), int(c.int(2)))
	if !ok || year == 0 {
		c.fail("there is no date with year %d, month %d and day %d", year, c.int(1), c.int(2))
	}
	return days
}

func makeTime(c *call, first int) int64 {
	hour, minute, second := c.int(first), c.int(first+1), c.float(first+2)
	micros := hour*scalar.Hour + minute*scalar.Minute + int64(math.RoundToEven(second*scalar.Second))
	if uint64(hour) > 24 || uint64(minute) > 59 || !(second >= 0 && second <= 60) || micros > scalar.Day {
		c.fail("there is no time with hour %d, minute %d and second %v", hour, minute, second)
	}
	return micros
}

func makeInterval(c *call) (scalar.Interval, bool) {
	part := func(k int) float64 { return float64(c.intOr(k, 0)) }
	seconds := 3600*part(4) + 60*part(5)
	if c.has(6) {
		seconds += c.float(6)
	}
	return scalar.FractionalInterval(12*part(0)+part(1), 7*part(2)+part(3), seconds*scalar.Second)
}

// findZone reads an offset as POSIX and PostgreSQL do here: positive is west of Greenwich.
func findZone(name string) (*time.Location, error) {
	if zone, ok := scalar.Zone(name); ok {
		return zone, nil
	}
	if offset, ok := scalar.ParseOffset(name); ok {
		return time.FixedZone("", int(-offset/scalar.Second)), nil
	}
	return nil, fault.New(fault.Data, "time zone %.80q is not known; use a name such as Europe/Oslo", name)
}

func zoneKernel(convert func(int64, *time.Location) int64) kernel {
	return ints(func(c *call) int64 {
		if zone, ok := compiled(c, c.text(0), findZone); ok {
			return convert(c.int(1), zone)
		}
		return 0
	})
}

func bindOffsetZone(_ string, args []*Expr) (*Expr, error) {
	operator, t := "+", vector.TimestampType
	if args[1].Type.Kind == vector.Timestamp {
		operator, t = "-", vector.TimestampTZType
	}
	return Cast(build(operator, args[1].Type, args[1], args[0]), t)
}
