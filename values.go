package joinbus

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/joinbus/joinbus/internal/protocol"
	"github.com/joinbus/joinbus/internal/scalar"
	"github.com/joinbus/joinbus/internal/vector"
)

// Decimal is an exact number in digits, such as "12.50".
type Decimal string

// Interval is a length of time in three parts, since months and days vary in length.
type Interval struct{ Months, Days, Micros int64 }

// String spells the interval as SQL does.
func (v Interval) String() string { return string(scalar.AppendInterval(nil, scalar.Interval(v))) }

// wireParam reduces a parameter to the few types that a request carries.
func wireParam(param any, depth int) (any, error) {
	if depth > vector.MaxNesting {
		return nil, errors.New("it nests too deeply")
	}
	switch param := param.(type) {
	case Decimal:
		return protocol.DecimalParam{Digits: string(param)}, nil
	case Interval:
		return param.String(), nil
	case time.Duration:
		return Interval{Micros: param.Microseconds()}.String(), nil
	case driver.Valuer:
		return driver.DefaultParameterConverter.ConvertValue(param)
	}
	switch value := reflect.ValueOf(param); {
	case value.CanUint():
		return value.Uint(), nil
	case value.Kind() == reflect.Pointer && !value.IsNil():
		return wireParam(value.Elem().Interface(), depth+1)
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8:
		items := make([]any, value.Len())
		for i := range items {
			var err error
			if items[i], err = wireParam(value.Index(i).Interface(), depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return driver.DefaultParameterConverter.ConvertValue(param)
	}
}

// textOf copies a value's text, so that keeping it does not keep its whole frame.
func textOf(v *vector.Vector, row int) string {
	if v.Type.Kind == vector.Text {
		return strings.Clone(v.Text(row))
	}
	var buffer [48]byte
	return string(scalar.Append(buffer[:0], v, row))
}

func goValue(v *vector.Vector, row int) any {
	if v.IsNull(row) {
		return nil
	}
	switch v.Type.Kind {
	case vector.Bool:
		return v.Ints[row] != 0
	case vector.Int:
		return v.Ints[row]
	case vector.Float:
		return v.Floats[row]
	case vector.Decimal:
		return Decimal(textOf(v, row))
	case vector.Text:
		return textOf(v, row)
	case vector.Bytes:
		return []byte(v.Text(row))
	case vector.Date:
		return time.UnixMicro(v.Ints[row] * scalar.Day).UTC()
	case vector.Timestamp, vector.TimestampTZ:
		return time.UnixMicro(v.Ints[row]).UTC()
	case vector.Time:
		return time.Duration(v.Ints[row]) * time.Microsecond
	case vector.Interval:
		return Interval(scalar.UnpackInterval(v.HighAt(row), v.Ints[row]))
	case vector.List:
		items := make([]any, v.Offsets[row+1]-v.Offsets[row])
		for i := range items {
			items[i] = goValue(v.Children[0], int(v.Offsets[row])+i)
		}
		return items
	case vector.Struct:
		members := make(map[string]any, len(v.Children))
		for i, child := range v.Children {
			members[v.Type.Fields[i].Name] = goValue(child, row)
		}
		return members
	default:
		return nil
	}
}

// driverValue is goValue within the types that a sql.Scanner expects.
func driverValue(v *vector.Vector, row int) driver.Value {
	if value := goValue(v, row); driver.IsValue(value) {
		return value
	}
	return textOf(v, row)
}

func scan(destination any, v *vector.Vector, row int) error {
	target := reflect.ValueOf(destination)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("the destination is a %T, not a pointer to a variable", destination)
	}
	if text, ok := destination.(*sql.NullString); ok && !v.IsNull(row) {
		return text.Scan(textOf(v, row))
	}
	if scanner, ok := destination.(sql.Scanner); ok {
		return scanner.Scan(driverValue(v, row))
	}
	target = target.Elem()
	kind := target.Kind()
	switch {
	case v.IsNull(row):
		if kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map && kind != reflect.Interface {
			return fmt.Errorf("NULL does not fit a %s; scan into a pointer to one", target.Type())
		}
		target.SetZero()
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return scan(target.Interface(), v, row)
	case kind == reflect.String:
		target.SetString(textOf(v, row))
	case kind == reflect.Slice && v.Type.Kind == vector.List:
		return scanList(target, v, row)
	case kind == reflect.Slice && target.Type().Elem().Kind() == reflect.Uint8 && v.Type.Class() == vector.TextClass:
		target.SetBytes([]byte(v.Text(row)))
	case !scanNumber(target, v, row):
		value := reflect.ValueOf(goValue(v, row))
		if !value.IsValid() || !value.Type().AssignableTo(target.Type()) {
			return fmt.Errorf("the %s %.40s does not fit a %s", v.Type, textOf(v, row), target.Type())
		}
		target.Set(value)
	}
	return nil
}

func scanList(target reflect.Value, v *vector.Vector, row int) error {
	first, count := int(v.Offsets[row]), int(v.Offsets[row+1]-v.Offsets[row])
	target.Set(reflect.MakeSlice(target.Type(), count, count))
	for i := range count {
		if err := scan(target.Index(i).Addr().Interface(), v.Children[0], first+i); err != nil {
			return err
		}
	}
	return nil
}

// scanNumber reports whether the value is a number that target holds. An
// integer must hold it exactly; a float takes the nearest value.
func scanNumber(target reflect.Value, v *vector.Vector, row int) bool {
	kind := v.Type.Kind
	if kind == vector.Float && target.CanFloat() && !target.OverflowFloat(v.Floats[row]) {
		target.SetFloat(v.Floats[row])
		return true
	}
	if kind != vector.Int && kind != vector.Decimal {
		return false
	}
	high, low := v.HighAt(row), v.Ints[row]
	if target.CanFloat() {
		target.SetFloat(scalar.Join(high, low).Float(v.Type.Scale))
		return true
	}
	if v.Type.Scale > 0 {
		whole, fraction := scalar.Join(high, low).QuoRem(scalar.Pow10(int(v.Type.Scale)))
		if fraction != (scalar.Int128{}) {
			return false
		}
		high, low = whole.Split()
	}
	switch {
	case target.CanInt() && high == 0 && !target.OverflowInt(low):
		target.SetInt(low)
	case target.CanUint() && high == int64(vector.Bit(low < 0)) && !target.OverflowUint(uint64(low)):
		target.SetUint(uint64(low))
	default:
		return false
	}
	return true
}
