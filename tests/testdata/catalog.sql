-- What the catalog adds to PostgreSQL's SQL.

except duckdb postgres: these statements and loads are joinbus's own

load Tides (Port text, cm integer) key=Port
Port,cm
oban,310
wick,280

SELECT PORT, tides.CM FROM TIDES WHERE "Port" = 'wick'
----
wick | 280

load Tides (Port text, cm integer)
Port,cm
leith,450
---- error exists: Tides

-- An append may add a column and widen another.
load Tides (Port text, cm bigint, gauge text) append
Port,cm,gauge
leith,5000000000,radar

SELECT * FROM tides
----
leith | 5000000000 | radar
oban | 310 | NULL
wick | 280 | NULL

SELECT max(cm), count(gauge) FROM tides
----
5000000000 | 1

ALTER TABLE tides ADD ALIAS height FOR cm

SELECT port FROM tides JOIN (VALUES (310), (7)) v(n) ON n = height
----
oban

SELECT approx_count_distinct(port), approx_percentile(cm, 0.5) BETWEEN 280 AND 5000000000 FROM tides
----
3 | true

ANALYZE TABLE tides

SHOW STATISTICS FOR tides

DESCRIBE tides

EXPLAIN ANALYZE SELECT * FROM tides a JOIN tides b USING (cm)

CREATE TABLE buoys (id integer NOT NULL, depth integer)

-- A load that fails names the row, and leaves nothing behind.
load buoys append
id,depth
1,20
,30
---- error data: line 3

load buoys (id integer, depth integer) append
id,depth
1,20
2,deep
---- error data: deep

SELECT count(*) FROM buoys
----
0

load kites format=jsonl key=id
{"id":1,"lines":[{"m":20,"kg":45},{"m":25,"kg":null}],"maker":{"name":"gull"}}
{"id":2,"lines":[],"maker":null}
{"id":3,"lines":null,"maker":{"name":null}}

-- Lists and structs come back whole from a join.
SELECT n, lines, maker FROM generate_series(1, 4) g(n) LEFT JOIN kites ON id = n
----
1 | [{kg: 45, m: 20}, {kg: NULL, m: 25}] | {name: gull}
2 | [] | NULL
3 | NULL | {name: NULL}
4 | NULL | NULL

load kites format=jsonl append
{"id":4,"lines":[{"m":20,"kg":10},{"m":20,"kg":30}],"maker":{"name":"tern"}}

-- A value that an array holds twice matches once, in appended rows too.
SELECT id, reel FROM kites JOIN (VALUES ('a', 20), ('b', 25), ('c', 30)) r(reel, m) ON array_contains(kites.lines.m, r.m)
----
1 | a
1 | b
4 | a
