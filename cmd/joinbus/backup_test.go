package main

import "testing"

func TestBackupAndRestore(t *testing.T) {
	d := newDesk(t)
	defer d.serve()()
	d.check(
		step{args: []string{"load", "a", "a.csv"}},
		step{args: []string{"load", "b", "b.jsonl"}},
		step{args: []string{"backup", "all.backup"}, stderr: "backed up 6 rows"},
		step{args: []string{"restore", "all.backup"}, status: 1, stderr: "use --replace"},
		step{args: []string{"sql", "DROP TABLE a; DELETE FROM b"}},
		step{args: []string{"restore", "a.csv"}, status: 1, stderr: "not a joinbus backup"},
	)
	file := d.read("all.backup")
	d.check(
		step{args: []string{"restore", "-", "--replace"}, stdin: file[:len(file)-20], status: 1, stderr: "cut short"},
		step{args: []string{"restore", "-", "--replace"}, stdin: file, stderr: "restored 6 rows"},
		step{args: []string{"sql", "--format", "csv", join}, stdout: joinCSV},
	)
}
