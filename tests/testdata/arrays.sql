except duckdb postgres: paths through arrays, and these indexes, are joinbus's own

load trays (id integer, cells struct(seed integer, n integer)[]) key=id format=jsonl
{"id":1,"cells":[{"seed":5,"n":1},{"seed":5,"n":2},{"seed":6,"n":1}]}
{"id":2,"cells":[{"seed":7,"n":1},null]}
{"id":3,"cells":[]}
{"id":4,"cells":null}

load orders (ref text, seed integer)
ref,seed
a,5
b,5
c,6
d,9
e,

-- A value that an array holds twice matches once, in every kind of join.
SELECT t.id, o.ref FROM trays t JOIN orders o ON EXISTS (SELECT 1 FROM unnest(t.cells) AS c WHERE c.seed = o.seed) ORDER BY o.ref
----
1 | a
1 | b
1 | c

SELECT t.id, o.ref FROM trays t FULL JOIN orders o ON array_contains(t.cells.seed, o.seed) AND o.ref <> 'b'
----
1 | a
1 | c
2 | NULL
3 | NULL
4 | NULL
NULL | b
NULL | d
NULL | e

SELECT id, EXISTS (SELECT 1 FROM orders WHERE seed = ANY (cells.seed)), 5 IN (SELECT seed FROM unnest(cells)) FROM trays
----
1 | true | true
2 | false | NULL
3 | false | false
4 | false | false

-- Elements are joined wherever their table stands in the list.
SELECT o.ref, t.id, c.n FROM orders o, trays t, unnest(t.cells) AS c WHERE c.seed = o.seed AND o.ref <> 'b'
----
a | 1 | 1
a | 1 | 2
c | 1 | 1

SELECT t.id, o.ref, c.place FROM trays t LEFT JOIN orders o ON o.seed = t.id + 5 LEFT JOIN unnest(t.cells) WITH ORDINALITY AS c (cell, place) ON true
----
1 | c | 1
1 | c | 2
1 | c | 3
2 | NULL | 1
2 | NULL | 2
3 | NULL | NULL
4 | d | NULL

SELECT o.ref, c.n FROM orders o LEFT JOIN trays t ON o.seed = t.id + 4, unnest(t.cells) AS c WHERE o.ref > 'b'
----
c | 1
c | NULL

SELECT a.ref, b.ref, t.id FROM orders a, orders b, trays t WHERE a.seed = ANY (t.cells.seed) AND t.cells.seed @> ARRAY[b.seed] AND a.ref < b.ref
----
a | b | 1
a | c | 1
b | c | 1

-- An array that cannot be computed for some rows is not computed for those that a condition drops.
SELECT t.id, o.ref FROM (SELECT * FROM trays WHERE id <> 2) t LEFT JOIN orders o ON o.seed = ANY (ARRAY[5 / (2 - t.id), 5]) AND t.id = 1 AND o.ref = 'a'
----
1 | a
3 | NULL
4 | NULL

SELECT t.id, count(o.ref) FROM trays t LEFT JOIN orders o ON o.seed = ANY (ARRAY[6 / (2 - t.id), 9]) WHERE t.id <> 2 GROUP BY 1
----
1 | 2
3 | 1
4 | 1

-- These read one member of the cells.
SELECT id, cells[2].n, cardinality(cells), cells[2] IS NULL, cells[2:3].n FROM trays
----
1 | 2 | 3 | false | [2, 1]
2 | NULL | 2 | true | [NULL]
3 | NULL | 0 | true | []
4 | NULL | NULL | true | NULL

CREATE INDEX by_seed ON trays (cells.seed) INCLUDE (cells.n)

-- So it does in an index, which still has a row for each element.
SELECT t.id, o.ref FROM trays t JOIN orders o ON array_contains(t.cells.seed, o.seed) ORDER BY o.ref
----
1 | a
1 | b
1 | c

SELECT t.id, o.ref FROM trays t LEFT JOIN orders o ON array_contains(t.cells.seed, o.seed)
----
1 | a
1 | b
1 | c
2 | NULL
3 | NULL
4 | NULL

SELECT id, c.n FROM trays, unnest(cells) AS c WHERE c.seed = 5
----
1 | 1
1 | 2

SELECT id FROM trays WHERE cells.seed && ARRAY[5, 6]
----
1

-- Both conditions must hold for one element.
SELECT id FROM trays WHERE EXISTS (SELECT 1 FROM unnest(cells) AS c WHERE c.seed = 6 AND c.n = 2)
----

-- An index that is older than its table loses no rows, and keeps none that are gone.
load trays format=jsonl append
{"id":5,"cells":[{"seed":5,"n":3}]}

SELECT id FROM trays t WHERE EXISTS (SELECT 1 FROM unnest(t.cells) AS c WHERE c.seed = 5) ORDER BY id
----
1
5

REFRESH INDEX by_seed

load trays format=jsonl upsert
{"id":1,"cells":[{"seed":6,"n":3}]}

SELECT id FROM trays WHERE array_contains(cells.seed, 5)
----
5

REFRESH INDEX by_seed; ALTER TABLE trays RENAME TO flats; ALTER TABLE flats RENAME COLUMN cells TO pots; ALTER TABLE flats ADD COLUMN cells integer DEFAULT 8

SELECT id, cells FROM flats WHERE array_contains(pots.seed, 6)
----
1 | 8

DELETE FROM flats WHERE array_contains(pots.seed, 6)

SELECT count(*) FROM flats WHERE array_contains(pots.seed, 6)
----
0

REFRESH INDEX by_seed

-- These rows widen the key's type.
load flats format=jsonl append
{"id":6,"pots":[{"seed":4294967301,"n":1}]}

SELECT id FROM flats WHERE array_contains(pots.seed, 4294967301)
----
6

-- A table that replaces another takes over its indexes, by the names of their paths.
load flats format=jsonl key=id replace
{"pots":[{"n":1,"seed":5}],"id":9}

SELECT id FROM flats WHERE array_contains(pots.seed, 5)
----
9

REFRESH INDEX by_seed

SELECT id FROM flats WHERE array_contains(pots.seed, 5)
----
9

CREATE INDEX bad ON flats (pots.sed)
---- error not_found: the paths of table "flats" are pots.n, pots.seed, id

CREATE INDEX bad ON flats (pots)
---- error invalid: pots is a struct

CREATE INDEX by_seed ON flats (id)
---- error exists: already exists

CREATE INDEX bad ON flats id
---- error syntax: write CREATE INDEX name ON table

SELECT * FROM by_seed
---- error invalid: is an index

CREATE TABLE pairs (a integer[], b integer[], "a.b" integer); CREATE INDEX ON pairs ("a.b"); DROP INDEX "pairs_a.b_idx"

-- Indexes with no names may begin with the same path.
CREATE INDEX ON pairs ("a.b", a); CREATE INDEX ON pairs ("a.b", b); DROP INDEX "pairs_a.b_a_idx"; DROP INDEX "pairs_a.b_b_idx"

CREATE INDEX bad ON pairs (a, b)
---- error invalid: a and b lie in different arrays

DROP TABLE flats

SHOW INDEXES
----

DROP INDEX by_seed
---- error not_found: does not exist

-- A column whose name holds a dot is not the path that is spelled the same.
load dotted format=jsonl key=id
{"id":1,"a.b":1,"a":{"b":2}}
{"id":2,"a.b":2,"a":{"b":1}}

CREATE INDEX by_name ON dotted ("a.b"); CREATE INDEX by_path ON dotted (a.b)

SELECT (SELECT id FROM dotted WHERE "a.b" = 1), (SELECT id FROM dotted WHERE a.b = 1)
----
1 | 2
