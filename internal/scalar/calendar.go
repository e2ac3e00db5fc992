package scalar

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zone names work on a machine that has no zone files
)

// Lengths of time in microseconds.
const (
	Second = 1_000_000
	Minute = 60 * Second
	Hour   = 60 * Minute
	Day    = 24 * Hour
)

// MinDate and MaxDate are 4714-11-24 BC and 294246-12-31. Each date between them is also a timestamp.
const (
	MinDate = -2_440_588
	MaxDate = 106_751_981
)

// ValidDate reports whether days is in the range of dates.
func ValidDate(days int64) bool { return MinDate <= days && days <= MaxDate }

// ValidTimestamp reports whether micros falls on a valid date.
func ValidTimestamp(micros int64) bool { return MinDate*Day <= micros && micros < (MaxDate+1)*Day }

// The calendar repeats every era of 400 years. Years are counted here from 1
// March, which puts the leap day last, and from an era so early that every
// 32-bit date is positive.
const (
	eraDays    = 146_097
	earlyEras  = 15_000
	earlyYears = 400 * earlyEras
	epochDays  = 719_468 + eraDays*earlyEras
)

// Civil returns the date that is days after 1970-01-01. Year 0 is 1 BC.
func Civil(days int64) (year, month, day int) {
	quarters := 4*uint64(days+epochDays) + 3
	century, inCentury := quarters/eraDays, uint32(quarters%eraDays)|3
	inYear := inCentury % 1461 / 4
	sinceMarch := (5*inYear + 2) / 153
	year, month = int(100*century)+int(inCentury/1461)-earlyYears, int(sinceMarch)+3
	day = int(inYear-(153*sinceMarch+2)/5) + 1
	nextYear := (month + 3) >> 4
	return year + nextYear, month - 12*nextYear, day
}

// Days undoes Civil. The month must be from 1 to 12.
func Days(year, month, day int) int64 {
	lastYear := (18 - month) >> 4 // 1 in January and February, with no branch to mispredict
	year, month = year-lastYear, month+12*lastYear
	years := uint64(year + earlyYears)
	return int64(365*years+years/4-years/100+years/400) + int64((153*(month-3)+2)/5+day-1) - epochDays
}

// MonthLength returns the number of days in a month.
func MonthLength(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)%2
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	default:
		return 28
	}
}

// MakeDate is Days for a date that may not exist.
func MakeDate(year, month, day int) (int64, bool) {
	if year < -earlyYears/2 || year > earlyYears || month < 1 || month > 12 || day < 1 || day > 28 && day > MonthLength(year, month) {
		return 0, false
	}
	days := Days(year, month, day)
	return days, ValidDate(days)
}

// FloorDiv divides by a positive number, rounding down, so the remainder is never negative.
func FloorDiv(value, divisor int64) (quotient, remainder int64) {
	quotient, remainder = value/divisor, value%divisor
	return quotient + remainder>>63, remainder + divisor&(remainder>>63)
}

// Abbreviations stand for a fixed offset, in minutes, whatever the date.
var zoneAbbreviations = map[string]int{
	"UTC": 0, "GMT": 0, "Z": 0, "ZULU": 0, "WET": 0, "BST": 60, "CET": 60, "CEST": 120, "EET": 120, "EEST": 180, "MSK": 180,
	"JST": 540, "AEST": 600, "AEDT": 660, "EST": -300, "EDT": -240, "CST": -360, "CDT": -300, "MST": -420, "MDT": -360,
	"PST": -480, "PDT": -420, "HST": -600,
}

var knownZones sync.Map

// Zone finds a time zone by its IANA name, such as Europe/Oslo, or a common abbreviation.
func Zone(name string) (*time.Location, bool) {
	if zone, found := knownZones.Load(name); found {
		return zone.(*time.Location), true
	}
	if minutes, found := zoneAbbreviations[strings.ToUpper(name)]; found {
		return rememberZone(name, time.FixedZone("", 60*minutes)), true
	}
	// A name without a region could be "Local", which differs between nodes.
	if !strings.Contains(name, "/") || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil, false
	}
	for _, spelling := range [...]string{name, Capitalize(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return rememberZone(spelling, zone), true
		}
	}
	return nil, false
}

func rememberZone(name string, zone *time.Location) *time.Location {
	knownZones.Store(strings.Clone(name), zone)
	return zone
}

// ToLocal returns what the zone's clocks show at a moment.
func ToLocal(moment int64, zone *time.Location) int64 {
	_, offset := time.UnixMicro(moment).In(zone).Zone()
	return moment + int64(offset)*Second
}

// FromLocal returns the moment at which the zone's clocks show local. Like
// PostgreSQL, it takes the later moment where clocks skip or repeat an hour.
func FromLocal(local int64, zone *time.Location) int64 {
	offsetAt := func(moment int64) int64 { return ToLocal(moment, zone) - moment }
	if after := offsetAt(local + Day); offsetAt(local-after) == after {
		return local - after
	}
	return local - offsetAt(local-Day)
}
