-- Places where a key filter or a pushed condition must not remove rows.

load hives (id integer, apiary text)
id,apiary
10,heath
20,heath
30,orchard
40,river

load queens (hive integer, mark text) key=hive
hive,mark
10,blue
30,white

load weighings (hive integer, kg integer)
hive,kg
10,31
20,4
30,27
40,18

-- What one optional table holds says nothing about the next one.
SELECT h.id, q.mark, w.kg FROM hives h
LEFT JOIN (SELECT * FROM queens WHERE mark = 'white') q ON q.hive = h.id
LEFT JOIN weighings w ON w.hive = h.id
----
10 | NULL | 31
20 | NULL | 4
30 | white | 27
40 | NULL | 18

SELECT h.id, q.mark, w.kg FROM (SELECT id FROM hives WHERE id < 30 UNION SELECT id FROM hives WHERE id > 10) h
LEFT JOIN (SELECT * FROM queens WHERE mark = 'white') q ON q.hive = h.id
LEFT JOIN weighings w ON w.hive = h.id
----
10 | NULL | 31
20 | NULL | 4
30 | white | 27
40 | NULL | 18

-- A condition in ON decides matches, never which preserved rows stay.
SELECT h.id, q.mark FROM hives h LEFT JOIN queens q ON q.hive = h.id AND (h.apiary = 'heath' OR h.apiary = 'river')
----
10 | blue
20 | NULL
30 | NULL
40 | NULL

SELECT h.id, q.mark FROM hives h FULL JOIN queens q ON q.hive = h.id AND q.mark = 'blue'
----
10 | blue
20 | NULL
30 | NULL
40 | NULL
NULL | white

-- A condition in WHERE removes padded rows.
SELECT id, kg FROM (SELECT h.id, w.kg FROM hives h LEFT JOIN weighings w ON w.hive = h.id) j WHERE kg > 20
----
10 | 31
30 | 27

SELECT h.id FROM hives h LEFT JOIN queens q ON q.hive = h.id WHERE coalesce(q.mark, 'none') <> 'blue'
----
20
30
40

-- An anti join keeps a row whose key matches while the rest of the condition fails.
SELECT q.hive FROM queens q WHERE NOT EXISTS (SELECT 1 FROM weighings w WHERE w.hive = q.hive AND w.kg > 7 * length(q.mark))
----
30

SELECT w.hive FROM weighings w WHERE NOT EXISTS (SELECT 1 FROM queens q WHERE q.hive = w.hive AND 7 * length(q.mark) < w.kg)
----
20
30
40

-- A filter stops at LIMIT and at a window.
SELECT q.mark FROM queens q JOIN (SELECT hive FROM weighings ORDER BY kg LIMIT 2) w ON w.hive = q.hive
----

SELECT q.mark, w.place FROM queens q JOIN (SELECT hive, rank() OVER (ORDER BY kg) AS place FROM weighings) w ON w.hive = q.hive
----
blue | 4
white | 3

-- Nor does it reach a WITH query that is also read elsewhere.
WITH w AS (SELECT hive, sum(kg) AS kg FROM weighings GROUP BY hive)
SELECT q.mark, w.kg, (SELECT sum(kg) FROM w) FROM queens q JOIN w ON w.hive = q.hive
----
blue | 31 | 80
white | 27 | 80

-- Removing rows below an outer join would turn matches into padded rows.
SELECT h.id FROM (SELECT h.id, q.hive FROM hives h LEFT JOIN queens q ON q.hive = h.id) h
JOIN (VALUES (CAST(NULL AS integer)), (10)) v(hive) ON v.hive IS NOT DISTINCT FROM h.hive
----
10
20
40

load jars (size text, label text, count integer)
size,label,count
small,,12
large,,5

load lids (size text, label text, pence integer)
size,label,pence
small,,8
large,gold,15

-- A column of nothing but NULLs has no range, and still matches NULL.
SELECT j.size, j.count, l.pence FROM jars j JOIN lids l ON l.size = j.size AND l.label IS NOT DISTINCT FROM j.label
----
small | 12 | 8

load visits (id integer, hive integer)
id,hive
1,20
2,

-- One NULL in the subquery, on whichever node, empties NOT IN.
SELECT id FROM hives WHERE id NOT IN (SELECT hive FROM visits)
----

SELECT id, id NOT IN (SELECT hive FROM visits) FROM hives
----
10 | NULL
20 | false
30 | NULL
40 | NULL

-- Against no rows, NOT IN keeps even a NULL.
SELECT id FROM visits WHERE hive NOT IN (SELECT hive FROM weighings WHERE kg > 500)
----
1
2

SELECT id FROM visits WHERE hive NOT IN (SELECT hive FROM queens)
----
1

load frames (id integer, hive integer) key=id
id,hive
1,10
2,40
3,40
4,30
5,70

-- Each node holds only a part of the filter.
SELECT count(*) FROM frames f JOIN hives h ON h.id = f.hive
----
4

CREATE TABLE tagged AS SELECT n * 1000000000000 AS tag FROM generate_series(2, 40, 2) g(n)

CREATE TABLE sightings AS SELECT n * 1000000000000 AS tag, CASE WHEN n <= 40 THEN 1 ELSE 0 END AS bees FROM generate_series(1, 120) g(n)

INSERT INTO sightings SELECT n * 1000000000000, 1 FROM generate_series(41, 120) g(n)

-- A key that passes a Bloom filter by chance must not lose its other rows to pruning: what is left would divide by 0.
with rate=0.5
SELECT count(*), sum(share) FROM tagged t JOIN (SELECT tag, 10 / max(bees) AS share FROM sightings GROUP BY tag) s ON s.tag = t.tag
----
20 | 200
