package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/joinbus/joinbus/internal/envelope"
	"github.com/joinbus/joinbus/internal/fault"
	"github.com/joinbus/joinbus/internal/plan"
)

// maxRequest bounds a request's body where the server's own limit is higher.
const maxRequest = 8 << 20

// Strategies are the join strategies that a request may ask for.
var Strategies = []string{
	string(plan.Auto), string(plan.Broadcast), string(plan.Shuffle), string(plan.BloomShuffle), string(plan.TwoRound),
}

// options is a request's body, from which each known option is taken in turn.
type options struct {
	values map[string]any
	known  []string
	err    error
}

func isMsgpack(body []byte) bool {
	return len(body) > 0 && (msgpcode.IsFixedMap(body[0]) || body[0] == msgpcode.Map16 || body[0] == msgpcode.Map32)
}

// parseOptions reads a JSON or msgpack object. Any other text is the value of
// the option named plain, if the request has such an option.
func parseOptions(body []byte, plain string) *options {
	o := &options{}
	text := bytes.TrimPrefix(body, []byte("\uFEFF"))
	switch trimmed := bytes.TrimSpace(text); {
	case isMsgpack(body):
		if err := envelope.Unmarshal(body, &o.values); err != nil {
			o.refuse("the request is not valid msgpack: %v", err)
		}
	case !utf8.Valid(text):
		o.refuse("the request is neither UTF-8 text nor a msgpack map")
	case len(trimmed) == 0:
	case trimmed[0] != '{' && plain != "":
		o.values = map[string]any{plain: string(text)}
	default:
		// The decoder checks syntax and depth before it builds anything.
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&o.values); err != nil {
			o.refuse("the request is not a valid JSON object: %v", err)
		} else if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			o.refuse("the request goes on after its JSON object")
		}
	}
	return o
}

func (o *options) refuse(format string, args ...any) {
	if o.err == nil {
		o.err = fault.New(fault.Invalid, format, args...)
	}
}

// option returns the named option, or otherwise if it is absent or null.
func option[T any](o *options, name, kind string, otherwise T) T {
	o.known = append(o.known, name)
	if o.values[name] == nil {
		return otherwise
	}
	value, ok := o.values[name].(T)
	if !ok {
		o.refuse("the option %q must be %s", name, kind)
		return otherwise
	}
	return value
}

func (o *options) flag(name string, otherwise bool) bool {
	return option(o, name, "true or false", otherwise)
}

// choice returns one of the allowed strings; the first is the default.
func (o *options) choice(name string, allowed ...string) string {
	value := option(o, name, "a string", allowed[0])
	if !slices.Contains(allowed, value) {
		o.refuse("%q is no %s; choose from %s", value, name, strings.Join(allowed, ", "))
		return allowed[0]
	}
	return value
}

func (o *options) required(name string) string {
	value := option(o, name, "a string", "")
	o.require(name, value)
	return value
}

func (o *options) require(name, value string) {
	if !utf8.ValidString(value) {
		o.refuse("the option %q is not UTF-8", name)
	}
	if strings.TrimSpace(value) == "" {
		o.refuse("the request has no %q", name)
	}
}

// rate returns a probability, or 0 if the option is absent.
func (o *options) rate(name string) float64 {
	var rate float64
	switch value := option[any](o, name, "", nil).(type) {
	case nil:
		return 0
	case json.Number:
		rate, _ = value.Float64() // out of range gives a value that is refused below
	case float64:
		rate = value
	case float32:
		rate = float64(value)
	}
	if !(rate > 0 && rate < 1) {
		o.refuse("the option %q must be a number above 0 and below 1", name)
	}
	return rate
}

// finish returns what was wrong. An unknown option comes first: it is often a misspelt one.
func (o *options) finish() error {
	for _, name := range slices.Sorted(maps.Keys(o.values)) {
		if !slices.Contains(o.known, name) {
			return fault.New(fault.Invalid, "unknown option %q; the options are %s", name, strings.Join(o.known, ", "))
		}
	}
	return o.err
}

// parseQuery reads a request on the query subject. Its encoding is usable even with an error.
func parseQuery(body []byte) (query *Query, encoding string, stream bool, err error) {
	o := parseOptions(body, "sql")
	query = &Query{SQL: option(o, "sql", "a string", "")}
	params := option[[]any](o, "params", "an array", nil)
	query.Strategy = plan.Strategy(o.choice("strategy", Strategies...))
	query.FalsePositiveRate = o.rate("false_positive_rate")
	query.NoStatistics = !o.flag("statistics", true)
	encoding = o.choice("encoding", jsonEncoding, msgpackEncoding, arrowEncoding, nativeEncoding)
	stream = o.flag("stream", false)
	if o.keeping(query, encoding) {
		o.require("sql", query.SQL)
	}
	if err = o.finish(); err == nil {
		query.Params, err = parseParams(params)
	}
	return query, encoding, stream, err
}
