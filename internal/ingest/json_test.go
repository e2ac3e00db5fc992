package ingest

import (
	"strings"
	"testing"
)

func TestJSONLayouts(t *testing.T) {
	const one, two = `{"id":1,"o":{"s":"}\"\n{"},"l":[1.5]}`, `{"l":[],"id":2}`
	var examples []example
	for name, file := range map[string]string{
		"lines":           one + "\n" + two + "\n",
		"Windows":         "\ufeff" + one + "\r\n\r\n" + two,
		"UTF-16":          utf16File(one + "\n" + two),
		"run together":    one + two,
		"array":           "[" + one + "," + two + "]",
		"indented array":  " [\n  " + one + ",\n  " + strings.ReplaceAll(two, ",", " ,\n") + "\n]\n\n",
		"trailing commas": "[" + one + "," + strings.Replace(two, "}", ",}", 1) + ",]",
	} {
		examples = append(examples, example{
			name: name, file: file, schema: "id bigint, o struct(s text), l decimal(18,1)[]", rows: `[1,{"s":"}\"\n{"},[1.5]],[2,null,[]]`,
		})
	}
	check(t, examples)
}

func TestJSONValues(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }
	check(t, []example{
		{name: "scalars", file: `{"a":"12","b":"2024-01-31","c":true,"d":1e2,"e":12345678901234567890,"f":null,"g":NaN}` + `{"g":1}`,
			schema: "a text, b date, c boolean, d double precision, e decimal(38,0), f text, g double precision",
			rows:   `["12","2024-01-31",true,100,12345678901234567890,null,"NaN"],[null,null,null,null,null,null,1]`},
		{name: "escapes", file: `{"\u00e9":"\ud83d\ude00\/\t\ud83d","b":""}`, schema: "é text, b text", rows: "[\"😀/\\t\ufffd\",\"\"]"},
		{name: "lists of structs", file: `{"a":[{"x":1},null,{"y":[[2],[]]}]}{"a":null}`, schema: "a struct(x bigint, y bigint[][])[]",
			rows: `[[{"x":1,"y":null},null,{"x":null,"y":[[2],[]]}]],[null]`},
		{name: "empty containers", file: `{"a":{},"b":[]}{}`, schema: "a text, b text[]", rows: `["{}",[]],[null,null]`},
		{name: "mixed structure", file: `{"a":{"x": 1}}{"a":"s"}{"a":[2]}`, schema: "a text", rows: `["{\"x\": 1}"],["s"],["[2]"]`, note: "differ in structure"},
		{name: "numbers and strings", file: `{"a":1.50}{"a":"n/a"}`, schema: "a text", rows: `["1.50"],["n/a"]`, note: "--null"},
		{name: "NULL text", file: `{"a":1}{"a":"n/a"}`, options: Options{Nulls: []string{"n/a"}}, rows: `[1],[null]`},
		{name: "declared", file: `{"a":{"x":1},"b":"12"}`, columns: "a text, b int, c date", rows: `["{\"x\":1}",12,null]`, note: `declared column "c"`},
		{name: "names that differ by case", file: `{"a":1,"A":2}`, schema: "a bigint, A bigint", rows: `[1,2]`},
		{name: "deepest", file: `{"a":` + nested(64) + `}`, rows: "[" + nested(64) + "]"},
		{name: "too deep", file: `{"a":` + nested(100_000) + `}`, failure: "nest more than 64 deep"},
		{name: "repeated key", file: "{\"a\":1}\n{\"a\":1,\"a\":2}", failure: `line 2: the key "a" appears twice`},
		{name: "cut in a record", file: "{\"a\":1}\n{\"a\":2", failure: "line 2: the JSON ends"},
		{name: "cut after a comma", file: "{\"a\":1}\n{\"a\":2,", failure: "line 2: the JSON ends"},
		{name: "cut between records", file: `[{"a":1},{"a":2}`, failure: "cut short"},
		{name: "after the array", file: `[{"a":1}] {"a":2}`, failure: "line 1: invalid JSON"},
		{name: "bare word", file: "{\"a\":1}\n\n{\"a\":None}", failure: `line 3: invalid JSON: expected a value but found "None}"`},
		{name: "not objects", file: `[1,2]`, extension: ".JSON", failure: "expected an object"},
	})
}
