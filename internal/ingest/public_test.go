package ingest

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestCSVSpectrum(t *testing.T) {
	for _, path := range publicFiles(t, "csv-spectrum/*.csv") {
		var want, got []map[string]string
		if err := json.Unmarshal([]byte(readFile(t, strings.TrimSuffix(path, "csv")+"json")), &want); err != nil {
			t.Fatal(err)
		}
		names := strings.Split(strings.Fields(readFile(t, path))[0], ",")
		result, err := load(t, []Source{{Name: path}}, Options{Columns: columnsOf(t, `"`+strings.Join(names, `" text, "`)+`" text`)})
		var rows [][]string
		if err != nil || json.Unmarshal([]byte("["+result.rows+"]"), &rows) != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for i, row := range rows {
			got = append(got, map[string]string{})
			for k, name := range names {
				got[i][name] = row[k]
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestPublicParquet(t *testing.T) {
	for _, path := range publicFiles(t, "parquet-testing/*.parquet") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got, err := load(t, []Source{{Name: path}}, Options{})
			if err != nil {
				t.Fatalf("got error %v", err)
			}
			expected, _ := filepath.Glob(strings.TrimSuffix(path, ".parquet") + "_expect.csv")
			if len(expected) == 0 {
				return
			}
			in, err := Open(t.Context(), []Source{{Name: path}}, Options{})
			if err != nil {
				t.Fatal(err)
			}
			options := Options{NoHeader: true, Skip: 1}
			for _, field := range in.Fields() {
				options.Columns = append(options.Columns, Column{Name: field.Name, Type: field.Type})
			}
			if want, err := load(t, []Source{{Name: expected[0]}}, options); err != nil || got.rows != want.rows {
				t.Errorf("%d rows differ from the %d expected; error %v", got.count, want.count, err)
			}
		})
	}
}

func TestPublicSamples(t *testing.T) {
	flights := Options{NoHeader: true, Nulls: []string{`\N`}}
	for _, c := range []struct {
		path, schema, row string
		options           Options
		count             int
	}{
		{"openflights/routes.dat", "column2 bigint", `["2B",410,"AER",2965,"KZN",2990,null,0,"CR2"]`, flights, 67663},
		{"openflights/airports.dat", "column7 decimal(38,", `"Harstad/Narvik Airport, Evenes"`, flights, 7698},
		{"openflights/airlines.dat", "column1 bigint", `[-1,"Unknown",null,"-","N/A",null,null,"Y"]`, flights, 6162},
		{"countries/countries.json", "ccn3 text", `"AF","004","AFG"`, Options{}, 250},
		{"parquet-testing/old_list_structure.parquet", "a integer[][]", `[[[1,2],[3,4]]]`, Options{}, 1},
		{"parquet-testing/hadoop_lz4_compressed.parquet", "c1 bytea", `[1593604800,"\\x616263",42]`, Options{}, 4},
		{"parquet-testing/nested_maps.snappy.parquet", "a struct(key text, value struct(key integer, value boolean)[])[]", `[[{"key":"c","value":null}],1,1]`, Options{}, 6},
		{"parquet-testing/int96_from_spark.parquet", "a timestamp", `["9999-12-31T03:00:00"],["2024-12-30T23:00:00"],[null],["290000-12-30T23:00:00"]`, Options{}, 6},
	} {
		got, err := load(t, []Source{{Name: publicFiles(t, c.path)[0]}}, c.options)
		if err != nil || got.count != c.count || !strings.Contains(got.schema, c.schema) || !strings.Contains(got.rows, c.row) {
			t.Errorf("%s: %d rows of %.300s starting %.300s; error %v", c.path, got.count, got.schema, got.rows, err)
		}
	}
}
