package ingest

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestCSVLayouts(t *testing.T) {
	const schema, rows = "id bigint, name text, kg decimal(18,1)", `[1,"Zoë",1.5],[2,"Al",2.0]`
	examples := []example{
		{name: "plain", file: "id,name,kg\n1,Zoë,1.5\n2,Al,2\n"},
		{name: "no last line end", file: "id,name,kg\n1,Zoë,1.5\n2,Al,2"},
		{name: "mixed line ends", file: "id,name,kg\r\n1,Zoë,1.5\r2,Al,2\n"},
		{name: "old Mac", file: "id,name,kg\r1,Zoë,1.5\r2,Al,2\r"},
		{name: "byte-order mark", file: "\ufeffid,name,kg\n1,Zoë,1.5\n2,Al,2\n"},
		{name: "UTF-16", file: utf16File("id\tname\tkg\r\n1\tZoë\t1.5\r\n2\tAl\t2\r\n")},
		{name: "named encoding", file: "id,name,kg\n1,Zo\xeb,1.5\n2,Al,2\n", options: Options{Encoding: "windows-1252"}},
		{name: "semicolons and decimal commas", file: "id;name;kg\n1;Zoë;1,5\n2;Al;2\n"},
		{name: "bars with one at the end", file: "id|name|kg|\n1|Zoë|1.5|\n2|Al|2|\n"},
		{name: "separator only at the end of rows", file: "id,name,kg\n1,Zoë,1.5,\n2,Al,2,\n"},
		{name: "separator only at the end of the header", file: "id,name,kg,\n1,Zoë,1.5\n2,Al,2\n"},
		{name: "named separator", file: "id:name:kg\n1:Zoë:1.5\n2:Al:2\n", options: Options{Separator: ":"}},
		{name: "sep line", file: "sep=;\nid;name;kg\n1;Zoë;1.5\n2;Al;2\n"},
		{name: "all quoted", file: "\"id\",\"name\",\"kg\"\n\"1\",\"Zoë\",\"1.5\"\n\"2\",\"Al\",\"2\"\n"},
		{name: "spaces after separators", file: "id, name, kg\n1, \"Zoë\", 1.5\n2, Al, 2\n"},
		{name: "spaces except before quotes", file: "id, name, kg\n1,\"Zoë\", 1.5\n2, Al, 2\n"},
		{name: "spaces around names and numbers", file: " id ,name , kg\n 1,Zoë,1.5 \n2,Al,2\n"},
		{name: "empty rows", file: "\nid,name,kg\n\n1,Zoë,1.5\n  \n2,Al,2\n,,\n,,\n\n", note: "from line 7 to the end"},
		{name: "blank lines at the end", file: "id,name,kg\n1,Zoë,1.5\n2,Al,2\n\n \n"},
		{name: "title", file: "Stock\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", note: "took line 2 as the header"},
		{name: "padded title", file: "Stock,,\n,,\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", note: "took line 3"},
		{name: "details", file: "Made by,Al\nSite,North\nRows,2\n\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", note: "took line 5"},
		{name: "padded details", file: "Made by,Al,\nSite,North,\n,,\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", note: "took line 4"},
		{name: "title with a comma", file: "Stock, north\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", note: "took line 2"},
		{name: "details as wide as the table", file: "Made by,Al,Bo\nOn,2024-01-31,Monday\n\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", note: "took line 4"},
		{name: "skip", file: "a,b,c\nid,name,kg\n1,Zoë,1.5\n2,Al,2\n", options: Options{Skip: 1}},
		{name: "no header", file: "1,Zoë,1.5\n2,Al,2\n", options: Options{NoHeader: true}, columns: "id, name, kg"},
		{name: "renamed", file: "a,b,c\n1,Zoë,1.5\n2,Al,2\n", columns: "id, name, kg"},
		{name: "two files", file: "id,name,kg\n1,Zoë,1.5\n", more: []string{"", "KG;ID;Name\n2;2;Al\n"}},
		{name: "CSV and JSON", file: "id,name,kg\n1,Zoë,1.5\n", more: []string{`{"name":"Al","kg":2,"id":2}`}},
	}
	for i := range examples {
		examples[i].schema, examples[i].rows = schema, rows
	}
	check(t, examples)
}

func utf16File(text string) string {
	file := []byte{0xff, 0xfe}
	for _, r := range text {
		file = append(file, byte(r), byte(r>>8))
	}
	return string(file)
}

func TestCSVCells(t *testing.T) {
	check(t, []example{
		{name: "NULL and the empty string", file: "a,b,c\n,\"\",\"\"\nx,y,1\n", schema: "a text, b text, c bigint", rows: `[null,"",null],["x","y",1]`},
		{name: "NULL text", file: "a,b\n\\N,\"\\N\"\n1,x\n", options: Options{Nulls: []string{`\N`}}, rows: `[null,"\\N"],[1,"x"]`},
		{name: "empty line in one column", file: "a\n1\n\n2\n\n", rows: `[1],[null],[2],[null]`},
		{name: "row of NULLs", file: "a,b\n,\n1,2\n", rows: `[null,null],[1,2]`},
		{name: "only a row of NULLs", file: "a,b\n,\n", note: "from line 2 to the end, which hold only separators; --null ''"},
		{name: "last row of NULLs kept", file: "a,b\n1,2\n,\n", options: Options{Nulls: []string{""}}, rows: `[1,2],[null,null]`},
		{name: "quotes", file: "a,b\n\"x\"\"\n,y\",5\" pipe\n\"Best\" pie,z\n", rows: `["x\"\n,y","5\" pipe"],["\"Best\" pie","z"]`},
		{name: "spaces in text", file: "a,b\nx , y\n", rows: `["x "," y"]`},
		{name: "one column with other separators", file: "a\nx\ny;z\nw|v\n", rows: `["x"],["y;z"],["w|v"]`},
		{name: "repeated and missing names", file: ",a,a,A\n1,2,3,4\n", schema: "column1 bigint, a bigint, a_2 bigint, A bigint", rows: `[1,2,3,4]`},
		{name: "header only", file: "a,b\n", schema: "a text, b text"},
		{name: "absent columns", file: "a\n1\n", more: []string{"b\nx\n"}, rows: `[1,null],[null,"x"]`},
		{name: "data for a header", file: "1,x\n2,y\n", rows: `[2,"y"]`, note: "--no-header"},
		{name: "totals", file: "a,b\nx,1\nTotal,1\n", rows: `["x",1],["Total",1]`, note: "line 3 looks like a row of totals"},
		{name: "short row", file: "a,b\n1,2\n3\n4,5\n", failure: "f1: line 3: the row has 1 cells"},
		{name: "long rows", file: "a,b\n1,2,3\n4,5,6\n", failure: "line 2: the row has 3 cells"},
		{name: "open quote", file: "a,b\n1,2\n3,\"x\n4,5\n", failure: "line 3: a quote is never closed"},
		{name: "backslash before a quote", file: "a,b\n1,\"say \\\"hi\\\"\"\n", failure: "line 2: text follows a closing quote"},
		{name: "backslashes", file: "a,b\n" + `"say \"hi\",` + "\n" + `c:\\",c:\` + "\n" + `"\n",""`, options: Options{Quotes: "backslash"},
			rows: `["say \"hi\",\nc:\\","c:\\"],["\\n",""]`},
		{name: "no quoting", file: "a\tb\n1\t\"x\n2\ty\"\n3\t\"z\"\n", options: Options{Quotes: "none"}, rows: `[1,"\"x"],[2,"y\""],[3,"\"z\""]`},
		{name: "lone quote", file: "a\tb\n1\t\"x\n2\ty\n", failure: "--quotes none"},
		{name: "title above years", file: "People\nland,2020,2021\nFR,1,2\nDE,3,4\n",
			schema: `land text, 2020 bigint, 2021 bigint`, rows: `["FR",1,2],["DE",3,4]`, note: "took line 2"},
		{name: "padded title above days", file: "Stock,,\n,,\nitem,2024-02-29,2024-01-31\nfig,1,2\n", rows: `["fig",1,2]`, note: "took line 3"},
		{name: "title above one column", file: "Customers\n\nid\n1\n2\n", schema: "id bigint", rows: `[1],[2]`, note: "took line 3"},
		{name: "text after an empty row", file: "a,b\nx,1\n\ny,n/a\nz,2\nw,3\n", rows: `["x","1"],["y","n/a"],["z","2"],["w","3"]`, note: "--null"},
		{name: "fraction after an empty row", file: "a;b\n\nx;1,5\ny;2\nz;3\n", rows: `["x",1.5],["y",2.0],["z",3.0]`},
		{name: "no value after an empty row", file: "a,b\n\nx,NA\ny,2\nz,3\n", options: Options{Nulls: []string{"NA"}}, rows: `["x",null],["y",2],["z",3]`},
		{name: "joined files", file: "a,b\nx,y\na,b\n", rows: `["x","y"],["a","b"]`, note: "line 3 repeats the header"},
		{name: "wrong encoding", file: "a,b\n1,x\n2,\x82\xa0\x81\n", options: Options{Encoding: "shift_jis"}, failure: "line 3: some bytes are not shift_jis"},
		{name: "years below names", file: "land,from,\nFR,2020,2021\n", rows: `["FR",2020,2021]`},
		{name: "unknown encoding", file: "a,b\n1,x\n2,Zo\xeb\n", failure: "line 3: the byte 0xeb is not UTF-8; name the file's encoding"},
		{name: "UTF-16 with no mark", file: utf16File("a,b\n")[2:], failure: "--encoding utf-16le"},
		{name: "empty", failure: "the file is empty"},
		{name: "spreadsheet", file: "PK\x03\x04...", failure: "a spreadsheet"},
	})
}

func TestInferredTypes(t *testing.T) {
	var examples []example
	for _, c := range []struct {
		cells, kind, values, note string
		options                   Options
	}{
		{cells: "1|-20| 3 |+4", kind: "bigint", values: "1|-20|3|4"},
		{cells: "731|00731", kind: "text", values: `"731"|"00731"`},
		{cells: "+4930123456|+4930123457", kind: "text", values: `"+4930123456"|"+4930123457"`},
		{cells: "9223372036854775807|-9223372036854775808", kind: "bigint", values: "9223372036854775807|-9223372036854775808"},
		{cells: "1|9223372036854775808", kind: "decimal(38,0)", values: "1|9223372036854775808"},
		{cells: "2|0.75|.5", kind: "decimal(18,2)", values: "2.00|0.75|0.50"},
		{cells: "1234567890.5|0.1234567890123", kind: "decimal(38,13)", values: "1234567890.5000000000000|0.1234567890123"},
		{cells: "1.5e3|2|NaN|-inf", kind: "double precision", values: `1500|2|"NaN"|"-Infinity"`},
		{cells: "1e3|9007199254740993", kind: "text", values: `"1e3"|"9007199254740993"`},
		{cells: "1,234.50|12,34,567.00|\u22121|(0.75)|2.25-", kind: "decimal(18,2)", values: "1234.50|1234567.00|-1.00|-0.75|-2.25"},
		{cells: "1.234,5|1 234,5|1\u00a0000", kind: "decimal(18,1)", values: "1234.5|1234.5|1000.0"},
		{cells: "1.234|5", kind: "bigint", values: "1234|5", options: Options{Decimal: ","}},
		{cells: "1,234|5", kind: "decimal(18,3)", values: "1.234|5.000", options: Options{Decimal: ","}},
		{cells: "1.234|0.500", kind: "decimal(18,3)", values: "1.234|0.500"},
		{cells: "192.168.100.200", kind: "text", values: `"192.168.100.200"`, note: "--decimal"},
		{cells: "1|2|n/a", kind: "text", values: `"1"|"2"|"n/a"`, note: "f1 has `n/a` on line 4"},
		{cells: "1|2024-01-31", kind: "text", values: `"1"|"2024-01-31"`, note: "several types"},
		{cells: "$1.50|$2", kind: "text", values: `"$1.50"|"$2"`, note: "unit"},
		{cells: "TRUE|false", kind: "boolean", values: "true|false"},
		{cells: "2024-01-31|2024/2/1|3 Mar 2024|April 4, 2024|05-May-2024", kind: "date", values: `"2024-01-31"|"2024-02-01"|"2024-03-03"|"2024-04-04"|"2024-05-05"`},
		{cells: "01.02.2024|31.01.2024", kind: "date", values: `"2024-02-01"|"2024-01-31"`},
		{cells: "1/2/2024 1:05 PM|1/31/2024", kind: "timestamp", values: `"2024-01-02T13:05:00"|"2024-01-31T00:00:00"`},
		{cells: "1/2/24|3/4/75", kind: "date", values: `"2024-02-01"|"1975-04-03"`, options: Options{DateOrder: "dmy"}},
		{cells: "1.2.10|2024.1.5", kind: "text", values: `"1.2.10"|"2024.1.5"`, note: "if that is a date"},
		{cells: "1/31/24|2/1/24", kind: "text", values: `"1/31/24"|"2/1/24"`, note: `"1/31/24" on line 2; if that is a date, add --date-order`},
		{cells: "2024-01-31 10:00Z|2024-01-31 10:00", kind: "text", values: `"2024-01-31 10:00Z"|"2024-01-31 10:00"`, note: "some of its times have a zone"},
		{cells: "2024-01-31-01", kind: "text", values: `"2024-01-31-01"`},
		{cells: "2023-02-29", kind: "text", values: `"2023-02-29"`},
		{cells: "2024-01-31T10:00:00.5+02:00", kind: "timestamptz", values: `"2024-01-31T08:00:00.5Z"`},
		{cells: "2024-01-31T23:59:59.9999999Z|31.01.2024 10:00:00.123456789+01", kind: "timestamptz",
			values: `"2024-01-31T23:59:59.999999Z"|"2024-01-31T09:00:00.123456Z"`},
		{cells: "09:30|23:59:59", kind: "time", values: `"09:30:00"|"23:59:59"`},
	} {
		examples = append(examples, example{
			name: c.cells, file: "v;\n" + strings.ReplaceAll(c.cells, "|", ";\n") + ";\n", options: c.options,
			schema: "v " + c.kind, rows: "[" + strings.ReplaceAll(c.values, "|", "],[") + "]", note: c.note,
		})
	}
	check(t, examples)
}

func TestAmbiguity(t *testing.T) {
	check(t, []example{
		{name: "date", file: "a,b\nx,01/01/2024\ny,01/02/2024\n", failure: `line 3: column "b": "01/02/2024" could have the day or the month first; say which with --date-order`},
		{name: "date settled by another column", file: "a,b\n01/02/2024,13/02/2024\n", rows: `["2024-02-01","2024-02-13"]`},
		{name: "point beside semicolons", file: "a;b\nx;1.234\n", failure: "line 2: column \"b\": \"1.234\" could have a decimal point or a decimal comma"},
		{name: "point beside commas", file: "a,b\nx,1.234\n", rows: `["x",1.234]`},
		{name: "comma", file: "a\tb\nx\t1,234\n", failure: "--decimal"},
		{name: "settled as a point", file: "a,b\n0.5,\"1,234\"\n", rows: `[0.5,1234]`},
		{name: "settled as a comma", file: "a;b\n0,5;1.234\n", rows: `[0.5,1234]`},
		{name: "list or fraction", file: "a,b\nx,\"1,2\"\n", rows: `["x","1,2"]`, note: "--decimal ,"},
	})
}

func TestDeclaredAndTableTypes(t *testing.T) {
	check(t, []example{
		{name: "some declared", file: "a,B\n1,2\n", columns: "b text", schema: "a bigint, B text", rows: `[1,"2"]`},
		{name: "lenient spellings", file: "a,b,c,d,e\n007,yes,\"[1,null]\",{x},12.0\n", columns: "a int, b boolean, c int[], d text[], e smallint", rows: `[7,true,[1,null],["x"],12]`},
		{name: "no rounding", file: "a\n1.50\n0.755\n", columns: "a decimal(8,2)", failure: `line 3: column "a": "0.755" is not a value of type decimal(8,2): digits would be lost`},
		{name: "range", file: "a\n40000\n", columns: "a smallint", failure: "out of range"},
		{name: "no lost time", file: "a\n2024-01-31 10:00\n", columns: "a date", failure: "time of day would be lost"},
		{name: "unknown name", file: "a,b\n1,2\n", columns: "c int", failure: `--columns names "c"`},
		{name: "wrong count", file: "1,2\n", options: Options{NoHeader: true}, columns: "c", failure: "names 1 columns, but the file has 2"},
		{name: "kept", file: "CODE,n,kg\n7,1,99.500\n", table: "code text, n int, kg decimal(4,2)", schema: "code text, n integer, kg decimal(4,2)", rows: `["7",1,99.50]`},
		{name: "widened", file: "n,kg,new\n3000000000,100.125,x\n", table: "n int, kg decimal(4,2)", schema: "n bigint, kg decimal(6,3), new text", rows: `[3000000000,100.125,"x"]`},
		{name: "to fractions and times", file: "n,d,r\n1.5,2024-01-31 10:00,1e3\n", table: "n int, d date, r real", schema: "n decimal(11,1), d timestamp, r real", rows: `[1.5,"2024-01-31T10:00:00",1000]`},
		{name: "names from the table", file: "7,8\n", options: Options{NoHeader: true}, table: "a text, b int", schema: "a text, b integer", rows: `["7",8]`},
		{name: "wrong type", file: "n\n1\nx\n", table: "n int", failure: `f1: line 3: column "n": "x" is not a value of type integer`},
		{name: "NOT NULL", file: "a,n\nx,1\ny,\n", table: "n int not null", failure: `f1: line 3: column "n": there is no value`},
		{name: "NOT NULL in JSON", file: "{\"a\":1,\"n\":1}\n{\"a\":2}", table: "n int not null", failure: `f1: line 2: column "n": there is no value`},
	})
}

func TestLateValuesDecideTypes(t *testing.T) {
	for file, want := range map[string]string{
		"code,kg\n" + strings.Repeat("731,2\n", 70_000) + "00731,0.75\n":                "code text, kg decimal(18,2)",
		strings.Repeat(`{"kind":"view"}`+"\n", 70_000) + `{"kind":"buy","coupon":"K9"}`: "kind text, coupon text",
	} {
		got, err := load(t, []Source{{Reader: strings.NewReader(file)}}, Options{})
		last := got.rows[strings.LastIndex(got.rows, "[")+1:]
		if err != nil || got.schema != want || got.count != 70_001 || last != `"00731",0.75]` && last != `"buy","K9"]` {
			t.Errorf("got %s, %d rows ending %s, error %v; want %s", got.schema, got.count, last, err, want)
		}
	}
}

// Chunks must be cut between records, wherever quotes and line ends fall.
func TestRandomCSVInAnyChunks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`"`, ",", "\n", "\r\n", "\t", " ", "é", "word", ";"}
	for range 8 {
		records := [][]string{{"a", "b", "c"}}
		for range 4000 {
			record := []string{"x", "x", "x"}
			for range random.IntN(12) {
				record[random.IntN(3)] += pieces[random.IntN(len(pieces))]
			}
			records = append(records, record)
		}
		var file strings.Builder
		if err := csv.NewWriter(&file).WriteAll(records); err != nil {
			t.Fatal(err)
		}
		want, _ := json.Marshal(records[1:])
		got, err := load(t, []Source{{Reader: strings.NewReader(file.String())}}, Options{chunkBytes: 500 + random.IntN(5000)})
		if err != nil || "["+got.rows+"]" != string(want) {
			t.Fatalf("%d rows differ from what was written; error %v", got.count, err)
		}
	}
}
