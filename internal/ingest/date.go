package ingest

import (
	"strconv"
	"strings"
	"time"

	"github.com/joinbus/joinbus/internal/scalar"
)

// dateOrder says how to read 01/02/2024. The zero value means that nothing has settled it.
type dateOrder string

const (
	dayFirst   dateOrder = "dmy"
	monthFirst dateOrder = "mdy"
)

// plainDate reads YYYY-MM-DD, the commonest spelling, as days.
func plainDate(text string) (int64, bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year := twoDigits(text, 0)*100 + twoDigits(text, 2)
	days, ok := scalar.MakeDate(year, twoDigits(text, 5), twoDigits(text, 8))
	return days, ok && year > 0
}

// twoDigits is far below zero if they are not digits.
func twoDigits(text string, at int) int {
	if !isDigit(text[at]) || !isDigit(text[at+1]) {
		return -1 << 20
	}
	return int(text[at]-'0')*10 + int(text[at+1]-'0')
}

// plainMoment reads YYYY-MM-DDTHH:MM:SS, with up to six more digits and perhaps Z, as microseconds.
func plainMoment(text string) (micros int64, zone, ok bool) {
	const whole = len(time.DateTime)
	text, zone = strings.CutSuffix(text, "Z")
	if len(text) < whole || len(text) > whole+len(".000000") || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return 0, false, false
	}
	days, ok := plainDate(text[:len(time.DateOnly)])
	hour, minute, second := twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17)
	ok = ok && uint(hour) < 24 && uint(minute) < 60 && uint(second) < 60 && (len(text) == whole || len(text) > whole+1 && text[whole] == '.')
	for i := whole + 1; i < len(text); i++ {
		ok = ok && isDigit(text[i])
		micros += int64(text[i]-'0') * powersOfTen[whole+6-i]
	}
	return days*scalar.Day + int64(hour*3600+minute*60+second)*scalar.Second + micros, zone, ok
}

// startsWithDate reports whether text begins YYYY-MM-DD.
func startsWithDate(text string) bool {
	_, ok := plainDate(text[:min(len(text), len(time.DateOnly))])
	return ok
}

// moment is a date with whatever followed it.
type moment struct {
	scalar.Moment
	hasClock bool
}

// readMoment reads a date in any usual spelling, and perhaps a time and a zone.
// A year of two digits could be anything, so it counts only if the user gave the order.
func readMoment(scratch *[]byte, text string, order dateOrder, shortYears bool) (moment, bool) {
	days, ok := plainDate(text[:min(len(text), len(time.DateOnly))])
	rest := text[min(len(text), len(time.DateOnly)):]
	if !ok {
		if days, rest, ok = spelledDate(text, order, shortYears); !ok {
			return moment{}, false
		}
		*scratch = append(scalar.AppendDate((*scratch)[:0], days), strings.TrimPrefix(rest, ",")...)
		text = view(*scratch)
	}
	if rest == "" {
		return moment{Moment: scalar.Moment{Local: days * scalar.Day, UTC: days * scalar.Day}}, true
	}
	if !strings.Contains(rest, ":") || rest[0] == '-' || rest[0] == '+' {
		return moment{}, false
	}
	// Digits past the microsecond are dropped, as in Parquet, so that 23:59:59.9999999 stays in its day.
	const micros = len(".000000")
	if point := strings.LastIndexByte(text, '.'); point >= 0 {
		if end := point + 1 + len(leadingDigits(text[point+1:])); end > point+micros {
			*scratch = append(append((*scratch)[:0], text[:point+micros]...), text[end:]...)
			text = view(*scratch)
		}
	}
	m, ok := scalar.ParseTimestamp(text)
	return moment{m, true}, ok
}

// hasShortYear reports text that is a date once the user gives the order.
func hasShortYear(text string) bool {
	_, day := readMoment(new([]byte), text, dayFirst, true)
	_, month := readMoment(new([]byte), text, monthFirst, true)
	return day || month
}

func spelledDate(text string, order dateOrder, shortYears bool) (days int64, rest string, ok bool) {
	parts, between, rest := dateParts(text)
	if parts[2] == "" {
		return 0, "", false
	}
	day, month, year := parts[0], parts[1], parts[2]
	named := !isDigit(day[0]) || !isDigit(month[0])
	switch {
	case len(day) == 4 && isDigit(day[0]):
		day, year = year, day
		if between[0] == "." && len(month)+len(day) < 4 { // a version, such as 2024.1.5
			return 0, "", false
		}
	case !isDigit(day[0]), !named && order == monthFirst:
		day, month = month, day
	}
	if !named && (between[0] != between[1] || between[0] == " ") || len(day) > 2 {
		return 0, "", false
	}
	y, yearErr := strconv.Atoi(year)
	d, dayErr := strconv.Atoi(day)
	if len(year) == 2 && shortYears {
		y = 1969 + (y+31)%100
	} else if len(year) != 4 {
		return 0, "", false
	}
	days, ok = scalar.MakeDate(y, monthNumber(month), d)
	return days, rest, ok && y > 0 && yearErr == nil && dayErr == nil
}

// dateParts cuts three runs of digits or letters, and the punctuation between them.
func dateParts(text string) (parts [3]string, between [2]string, rest string) {
	for i := range parts {
		if parts[i] = leadingDigits(text); parts[i] == "" {
			n := 0
			for n < len(text) && (text[n]|' ')-'a' < 26 {
				n++
			}
			parts[i] = text[:n]
		}
		if text = text[len(parts[i]):]; parts[i] == "" || i == len(between) {
			break
		}
		n := len(text) - len(strings.TrimLeft(text, "/.-, "))
		if n == 0 || n > 2 || text[:n] == "," {
			break
		}
		between[i], text = text[:n], text[n:]
	}
	return parts, between, text
}

// monthNumber reads a month's number, its English name or the start of that. It returns 0 for anything else.
func monthNumber(text string) int {
	if len(text) <= 2 {
		number, _ := strconv.Atoi(text)
		return number
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); len(text) <= len(name) && strings.EqualFold(text, name[:len(text)]) {
			return int(month)
		}
	}
	return 0
}
