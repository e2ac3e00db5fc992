package access_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/catalog/catalogtest"
)

const salaries = `
	admin: CREATE TABLE salaries (id int PRIMARY KEY, eur int); INSERT INTO salaries VALUES (1, 4242)
	admin: CREATE INDEX by_eur ON salaries (eur)
`

func TestEachStatementNeedsItsPrivilege(t *testing.T) {
	o := openTeam(t, joinbus.Config{Nodes: 2})
	levels := []string{"nothing", "read", "write", "admin"}
	o.run(salaries + "admin: GRANT CREATE ON CLUSTER TO bob; CREATE TABLE notes (id int); GRANT WRITE ON notes TO bob")
	for held, level := range levels {
		if held > 0 {
			o.run("admin: GRANT " + level + " ON salaries TO bob")
		}
		for needed, commands := range []string{1: `
			SELECT * FROM salaries
			SELECT count(*) FROM salaries
			SELECT 1 FROM notes WHERE id IN (SELECT id FROM salaries)
			WITH s AS (SELECT * FROM salaries) SELECT 1 FROM s
			INSERT INTO notes SELECT id FROM salaries
			DELETE FROM notes USING salaries WHERE notes.id = salaries.id
			CREATE TABLE copy AS SELECT * FROM salaries; DROP TABLE copy
			EXPLAIN SELECT * FROM salaries WHERE eur = 1
			DESCRIBE salaries
			SHOW STATISTICS FOR salaries
			SHOW INDEXES FROM salaries`, 2: `
			INSERT INTO salaries VALUES (2, 1)
			WITH salaries AS (SELECT 3, 3) INSERT INTO salaries SELECT * FROM salaries
			EXPLAIN ANALYZE INSERT INTO salaries VALUES (4, 1)
			UPDATE salaries SET eur = 2
			DELETE FROM salaries WHERE id = 2
			ANALYZE salaries
			REFRESH INDEX by_eur
			load salaries append id,eur/5,5
			load SALARIES upsert id,eur/5,6
			TRUNCATE salaries`, 3: `
			ALTER TABLE salaries ADD COLUMN note text
			ALTER TABLE salaries ADD ALIAS pay FOR eur
			ALTER TABLE salaries RENAME COLUMN eur TO euros
			load salaries append id,bonus/6,6
			CREATE INDEX by_id ON salaries (id)
			DROP INDEX by_eur
			GRANT READ ON salaries TO ann
			REVOKE READ ON salaries FROM ann
			load salaries replace id,eur/7,7
			ALTER TABLE salaries RENAME TO pay; ALTER TABLE pay RENAME TO salaries
			DROP TABLE IF EXISTS salaries`,
		} {
			for command := range strings.Lines(strings.TrimSpace(commands)) {
				if command = "bob: " + strings.TrimSpace(command); held < needed {
					o.run(command + " => denied...")
				} else if held == needed {
					o.run(command)
				}
			}
		}
	}
}

func TestNothingLeaksWithoutAGrant(t *testing.T) {
	openTeam(t, joinbus.Config{}).run(salaries + `
		admin: CREATE TABLE "Salaries" (id int); CREATE TABLE sales (id int); GRANT READ ON sales TO bob; GRANT READ ON "Salaries" TO ann
		bob: SHOW TABLES => sales|0|0|0|-|-|-
		bob: status => sales
		bob: SHOW INDEXES =>
		bob: SHOW GRANTS => bob|table|sales|read
		bob: SHOW GRANTS FOR ann =>
		bob: SELECT * FROM "salaries" => denied: table "salaries" does not exist, or user "bob" lacks the read privilege on it; did you mean "sales"?
		bob: SELECT * FROM "salariez" => denied: table "salariez" does not exist, or user "bob" lacks the read privilege on it
		bob: SELECT * FROM by_eur => denied: table "by_eur" does not exist, or user "bob" lacks the read privilege on it
		bob: DROP INDEX by_euro => denied: index "by_euro" does not exist, or user "bob" lacks the admin privilege on it
		bob: DROP INDEX IF EXISTS by_eur => denied: index "by_eur" does not exist, or user "bob" lacks the admin privilege on it
		bob: DROP TABLE IF EXISTS absent => denied: table "absent" does not exist...
		bob: CREATE TABLE salaries (id int) => denied: user "bob" lacks the create privilege on the cluster
		bob: load SALARIES create id/1 => denied: table "SALARIES" does not exist, or user "bob" lacks the write privilege on it...
		bob: load absent create id/1 => denied: table "absent" does not exist, or user "bob" lacks the write privilege on it...
		bob: INSERT INTO sales VALUES (1) => denied: user "bob" lacks the write privilege on table "sales"
		ann: SELECT count(*) FROM salaries => 0
		admin: GRANT CREATE ON CLUSTER TO bob
		bob: SELECT * FROM salariez => not_found: table "salariez" does not exist
		bob: DROP TABLE IF EXISTS absent
		bob: load salaries replace id/1 => denied...
		admin: status => Salaries salaries sales`)
}

func TestOwnersAndTheLifeOfAGrant(t *testing.T) {
	openTeam(t, joinbus.Config{}).run(`
		admin: GRANT CREATE ON CLUSTER TO ann
		ann: load mine create id/1
		ann: GRANT SELECT, WRITE ON TABLE mine TO bob, "eve@example.com"
		eve@example.com: SELECT id FROM mine => 1
		ann: REVOKE WRITE ON mine FROM bob; REVOKE READ ON mine FROM "eve@example.com"
		eve@example.com: INSERT INTO mine VALUES (2) => denied...
		ann: ALTER TABLE mine RENAME TO ours
		admin: load ours replace id/2
		bob: SELECT id FROM ours => 2
		admin: backup admin
		admin: SHOW GRANTS => ann|cluster|-|create; ann|table|ours|owner; bob|table|ours|read
		ann: GRANT ADMIN ON CLUSTER TO ann => denied...
		ann: DROP TABLE ours; CREATE TABLE ours (id int)
		bob: SELECT id FROM ours => denied...
		admin: REVOKE ALL ON ours FROM ann
		ann: SELECT id FROM ours => denied...

		admin: GRANT READ ON CLUSTER TO bob
		bob: SELECT count(*) FROM ours => 0
		bob: TRUNCATE ours => denied...
		bob: backup admin => denied...
		admin: backup bob => denied...
		admin: REVOKE READ ON ours FROM bob => invalid: user "bob" holds read on the cluster, which covers table "ours"; revoke that first
		admin: GRANT ALL ON CLUSTER TO bob
		bob: backup bob
		admin: REVOKE ALL ON CLUSTER FROM ann, bob
		admin: SHOW GRANTS =>

		admin: GRANT READ ON ours TO carl => not_found: no ordinary user is called "carl"...
		admin: REVOKE READ ON ours FROM admin => not_found...
		admin: GRANT READ ON absent TO bob => not_found...
		admin: GRANT CREATE ON ours TO bob => invalid...
		admin: GRANT INSERT ON ours TO bob => syntax: write GRANT privilege ON object...
		admin: GRANT READ ON ours TO bob WITH GRANT OPTION => syntax...
		admin: GRANT READ ON => syntax...
		admin: REVOKE => syntax...`)
}

func TestANameCannotShadowAnothersTable(t *testing.T) {
	openTeam(t, joinbus.Config{}).run(salaries + `
		admin: GRANT CREATE ON CLUSTER TO bob
		bob: CREATE TABLE mine (id int); CREATE TABLE "Mine" (id int)
		bob: CREATE TABLE "Salaries" (id int) => exists: another user's table or index is called "Salaries", but for letter case
		bob: ALTER TABLE "mine" RENAME TO "SALARIES" => exists...
		bob: CREATE INDEX "Salaries" ON "mine" (id) => exists...
		bob: load Salaries append id/1 => denied...
		bob: CREATE TABLE IF NOT EXISTS salaries (id int)
		admin: SELECT eur FROM salaries => 4242`)
}

func TestGrantsOutlastARestart(t *testing.T) { checkRestart(t, joinbus.Config{DataDir: t.TempDir()}) }

func TestGrantsInPostgreSQL(t *testing.T) {
	checkRestart(t, joinbus.Config{DataDir: t.TempDir(), Catalog: catalogtest.Postgres(t)})
}

func checkRestart(t *testing.T, config joinbus.Config) {
	o := openTeam(t, config)
	o.run(salaries + `admin: GRANT READ ON salaries TO ann, bob`)
	must(t, o.cluster.Close())
	config.AuthFile = write(t, "auth.conf", strings.ReplaceAll(team, "ann", "carl"))
	open(t, config).run(`
		bob: SELECT eur FROM salaries => 4242
		carl: SELECT eur FROM salaries => denied...
		admin: REVOKE READ ON salaries FROM ann; SHOW GRANTS => bob|table|salaries|read`)
}

func TestGrantIsRefusedWhereEveryoneIsAnAdministrator(t *testing.T) {
	t.Parallel()
	open(t, joinbus.Config{User: "bob", Password: "bob-secret"}).run(`bob: GRANT READ ON CLUSTER TO bob => invalid: every client of this cluster is an administrator...`)
}

func TestAPathOutsideTheExternalRoot(t *testing.T) {
	outside := write(t, "private.parquet", "")
	root := filepath.Join(filepath.Dir(outside), "lake")
	must(t, os.Mkdir(root, 0o700))
	must(t, os.Symlink(outside, filepath.Join(root, "link.parquet")))
	openTeam(t, joinbus.Config{ExternalRoot: root}).run(`
		admin: register t ../private.parquet => denied...
		admin: register t ` + outside + ` => denied...
		admin: register t link.parquet => denied...
		admin: GRANT CREATE, WRITE ON CLUSTER TO bob
		bob: register t . => denied: user "bob" lacks the admin privilege on the cluster`)
}
