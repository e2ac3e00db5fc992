package protocol

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// DecimalParam carries an exact number in msgpack, which has no such type.
type DecimalParam struct {
	Digits string `msgpack:"decimal"`
}

// bigIntDigits is the most digits that a bigint has.
const bigIntDigits = 19

func parseParams(values []any) ([]Param, error) {
	params := make([]Param, len(values))
	for i, value := range values {
		t, err := paramType(value, 0)
		if err == nil {
			params[i].Type = t
			params[i].Value, err = paramValue(t, value)
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "parameter $%d: %v", i+1, err)
		}
	}
	return params, nil
}

// digits returns an exact number as text, whichever way it came.
func digits(value any) (string, bool) {
	switch value := value.(type) {
	case json.Number:
		return string(value), true
	case map[string]any:
		text, ok := value["decimal"].(string)
		return text, ok && len(value) == 1
	}
	number := reflect.ValueOf(value)
	if number.CanInt() || number.CanUint() {
		return fmt.Sprint(value), true
	}
	return "", false
}

func paramType(value any, depth int) (vector.Type, error) {
	if text, ok := digits(value); ok {
		return numberType(text)
	}
	switch value := value.(type) {
	case nil:
		return vector.NullType, nil
	case bool:
		return vector.BoolType, nil
	case float32, float64:
		return vector.DoubleType, nil
	case string:
		return vector.TextType, nil
	case []byte:
		return vector.BytesType, nil
	case time.Time:
		return vector.TimestampTZType, nil
	case []any:
		return listType(value, depth+1)
	default:
		return vector.Type{}, fault.New(fault.Invalid, `an object is no value, except {"decimal": "DIGITS"}; pass its fields one by one`)
	}
}

func numberType(text string) (vector.Type, error) {
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		return vector.BigIntType, nil
	}
	whole, scale, ok := scalar.DecimalShape(text)
	if ok && whole+scale <= vector.MaxPrecision {
		return vector.DecimalOf(uint8(max(whole+scale, 1)), uint8(scale)), nil
	}
	// A double such as 1e300 is exact enough if it prints as it was written.
	if value, err := strconv.ParseFloat(text, 64); err == nil && ok && sameDigits(text, strconv.FormatFloat(value, 'e', -1, 64)) {
		return vector.DoubleType, nil
	}
	return vector.Type{}, fault.New(fault.Invalid, "%.60q is not a number of at most %d digits; pass it as a string and cast it", text, vector.MaxPrecision)
}

var insignificant = regexp.MustCompile(`^[-+0.]*|[0.]*([eE].*)?$|\.`)

func sameDigits(a, b string) bool {
	return insignificant.ReplaceAllString(a, "") == insignificant.ReplaceAllString(b, "")
}

func listType(items []any, depth int) (vector.Type, error) {
	if depth > vector.MaxNesting {
		return vector.Type{}, fault.New(fault.Invalid, "arrays nest deeper than the limit of %d", vector.MaxNesting)
	}
	element := vector.NullType
	for _, item := range items {
		t, err := paramType(item, depth)
		if err == nil {
			element, err = commonType(element, t)
		}
		if err != nil {
			return vector.Type{}, err
		}
	}
	return vector.ListOf(element), nil
}

func commonType(a, b vector.Type) (vector.Type, error) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.Null || a.Equal(b) || a.Kind == vector.Int && b.Kind == vector.Float:
		return b, nil
	case a.Kind == vector.Float && b.Kind == vector.Decimal:
		return a, nil
	case a.Kind == vector.Int && b.Kind == vector.Decimal:
		return commonType(vector.DecimalOf(bigIntDigits, 0), b)
	case a.Kind == vector.Decimal && b.Kind == vector.Decimal:
		scale := max(a.Scale, b.Scale)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		return vector.DecimalOf(min(whole+scale, vector.MaxPrecision), scale), nil
	case a.Kind == vector.List && b.Kind == vector.List:
		element, err := commonType(a.Element(), b.Element())
		return vector.ListOf(element), err
	default:
		return a, fault.New(fault.Invalid, "an array mixes %s and %s", a, b)
	}
}

func paramValue(t vector.Type, value any) (vector.Value, error) {
	if text, ok := digits(value); ok {
		return scalar.Parse(t, text)
	}
	switch value := value.(type) {
	case bool:
		return vector.Value{Int: int64(vector.Bit(value))}, nil
	case float32:
		return vector.Value{Float: float64(value)}, nil
	case float64:
		return vector.Value{Float: value}, nil
	case string:
		if !utf8.ValidString(value) {
			return vector.Value{}, fault.New(fault.Invalid, "the text is not UTF-8; send it as bytes")
		}
		return vector.Value{Text: value}, nil
	case []byte:
		return vector.Value{Text: string(value)}, nil
	case time.Time:
		micros := value.UnixMicro()
		if !scalar.ValidTimestamp(micros) || time.UnixMicro(micros).Unix() != value.Unix() {
			return vector.Value{}, fault.New(fault.Invalid, "the time is out of range")
		}
		return vector.Value{Int: micros}, nil
	case []any:
		list := vector.Value{Items: make([]vector.Value, len(value))}
		for i, item := range value {
			var err error
			if list.Items[i], err = paramValue(t.Element(), item); err != nil {
				return list, err
			}
		}
		return list, nil
	default:
		return vector.NullValue, nil
	}
}
