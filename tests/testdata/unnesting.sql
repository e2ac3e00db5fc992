-- Constructs that the binder composes from several operators.

except duckdb: it lacks many of these, and differs on NULL in rows and arrays and on errors in subqueries

CREATE TABLE hives (id integer, yard integer, frames integer, breed text)

INSERT INTO hives VALUES (1, 10, 8, 'buckfast'), (2, 10, 0, 'carniolan'), (3, 20, 8, NULL), (4, NULL, 5, 'buckfast'), (5, 30, NULL, 'italian'), (6, 20, 3, 'italian')

CREATE TABLE crops (hive integer, yard integer, kg integer, day date)

INSERT INTO crops VALUES (1, 10, 12, '2030-06-01'), (1, 10, 12, '2030-06-03'), (1, NULL, 4, '2030-07-09'), (3, 20, NULL, '2030-06-02'), (3, 20, 7, '2030-06-20'), (NULL, 30, 9, NULL), (9, 40, 0, '2030-08-01')

CREATE TABLE yards (yard integer, town text, plants text[], gates integer[])

INSERT INTO yards VALUES (10, 'ely', ARRAY['lime', 'clover', 'lime'], ARRAY[1, 3]), (20, 'rye', ARRAY[]::text[], ARRAY[2, NULL]), (30, 'ely', NULL, ARRAY[]::integer[]), (NULL, 'usk', ARRAY['heather', NULL], NULL)

-- Correlation by equalities, and aggregates of no rows.
SELECT id, (SELECT count(*) + 1 FROM crops WHERE hive = id), (SELECT coalesce(sum(kg), -1) FROM crops WHERE hive = id) FROM hives
----
1 | 4 | 28
2 | 1 | -1
3 | 3 | 7
4 | 1 | -1
5 | 1 | -1
6 | 1 | -1

SELECT id, (SELECT count(DISTINCT kg) FROM crops c WHERE c.yard IS NOT DISTINCT FROM h.yard) FROM hives h
----
1 | 1
2 | 1
3 | 1
4 | 1
5 | 1
6 | 1

SELECT id, (SELECT count(*) FROM crops WHERE hive = id HAVING count(*) < 3) FROM hives
----
1 | NULL
2 | 0
3 | 2
4 | 0
5 | 0
6 | 0

SELECT id, (SELECT count(*) FROM crops WHERE hive = id GROUP BY hive) FROM hives
----
1 | 3
2 | NULL
3 | 2
4 | NULL
5 | NULL
6 | NULL

SELECT id, (SELECT count(*) FROM crops WHERE frames > 4) FROM hives
----
1 | 7
2 | 0
3 | 7
4 | 7
5 | 0
6 | 0

SELECT id, (SELECT y.yard + id FROM yards y WHERE y.yard = h.yard) FROM hives h
----
1 | 11
2 | 12
3 | 23
4 | NULL
5 | 35
6 | 26

SELECT id, (SELECT sum(84 / kg) FROM crops WHERE hive = id) FROM hives
----
1 | 35
2 | NULL
3 | 12
4 | NULL
5 | NULL
6 | NULL

SELECT id, CASE WHEN id > 3 THEN (SELECT kg FROM crops WHERE hive = id) END FROM hives
----
1 | NULL
2 | NULL
3 | NULL
4 | NULL
5 | NULL
6 | NULL

SELECT id, CASE WHEN frames > 0 THEN (SELECT 24 / frames) END FROM hives
----
1 | 3
2 | NULL
3 | 3
4 | 4
5 | NULL
6 | 8

SELECT id, CASE WHEN frames > 0 THEN (SELECT sum(kg / frames) FROM crops) END FROM hives
----
1 | 3
2 | NULL
3 | 3
4 | 6
5 | NULL
6 | 14

SELECT id, (SELECT kg FROM crops WHERE hive = id) FROM hives
---- error data: more than one row

SELECT id FROM hives WHERE EXISTS (SELECT count(*) FROM crops WHERE hive = id)
----
1
2
3
4
5
6

SELECT id FROM hives WHERE 0 IN (SELECT count(*) FROM crops WHERE hive = id)
----
2
4
5
6

SELECT id FROM hives WHERE (yard, 12) = (SELECT max(yard), max(kg) FROM crops WHERE hive = id)
----
1

-- Correlation that needs the distinct outer values.
SELECT id, (SELECT count(*) FROM crops WHERE kg > frames) FROM hives
----
1 | 3
2 | 5
3 | 3
4 | 4
5 | 0
6 | 5

SELECT id, (SELECT kg FROM crops WHERE hive <= id AND kg IS NOT NULL ORDER BY kg, day LIMIT 1 OFFSET 1) FROM hives
----
1 | 12
2 | 12
3 | 7
4 | 7
5 | 7
6 | 7

SELECT id, c.* FROM hives LEFT JOIN LATERAL (SELECT kg, rank() OVER (ORDER BY kg DESC) AS place, frames AS copied FROM crops WHERE hive = id) c ON place < 3
----
1 | 12 | 1 | 8
1 | 12 | 1 | 8
2 | NULL | NULL | NULL
3 | NULL | 1 | 8
3 | 7 | 2 | 8
4 | NULL | NULL | NULL
5 | NULL | NULL | NULL
6 | NULL | NULL | NULL

SELECT id, u.* FROM hives h, LATERAL (SELECT yard FROM crops WHERE hive = id UNION SELECT h.yard) u
----
1 | NULL
1 | 10
2 | 10
3 | 20
4 | NULL
5 | 30
6 | 20

SELECT id, u.* FROM hives h, LATERAL (SELECT kg FROM crops WHERE hive <= id EXCEPT ALL SELECT frames + 4) u
----
1 | 4
1 | 12
2 | 12
2 | 12
3 | NULL
3 | 4
3 | 7
3 | 12
4 | NULL
4 | 4
4 | 7
4 | 12
4 | 12
5 | 4
5 | 7
5 | 12
5 | 12
6 | NULL
6 | 4
6 | 12
6 | 12

SELECT id, (SELECT count(*) FROM (SELECT * FROM crops WHERE hive = id) c FULL JOIN yards y ON y.yard = c.yard) FROM hives
----
1 | 6
2 | 4
3 | 5
4 | 4
5 | 4
6 | 4

SELECT id, (SELECT count(c.kg) FROM yards y LEFT JOIN crops c ON c.yard = y.yard AND c.kg > frames) FROM hives
----
1 | 3
2 | 4
3 | 3
4 | 4
5 | 0
6 | 4

SELECT id, (SELECT max(n) FROM (SELECT count(*) AS n FROM crops WHERE hive = id) counted) FROM hives
----
1 | 3
2 | 0
3 | 2
4 | 0
5 | 0
6 | 0

SELECT id FROM hives h WHERE EXISTS (SELECT 1 FROM yards y WHERE y.yard >= h.yard AND (SELECT count(*) FROM crops c WHERE c.yard = y.yard AND c.kg < h.frames) > 0)
----
1
3

SELECT id, (WITH mine AS (SELECT kg FROM crops WHERE hive = id) SELECT count(*) FROM mine a JOIN mine b ON a.kg <= b.kg) FROM hives
----
1 | 7
2 | 0
3 | 1
4 | 0
5 | 0
6 | 0

SELECT id, v.* FROM hives, LATERAL (VALUES (yard), (frames), (0)) v (n) WHERE id < 3
----
1 | 10
1 | 8
1 | 0
2 | 10
2 | 0
2 | 0

SELECT id, (SELECT count(DISTINCT kg) * 10 + count(DISTINCT day) FROM crops WHERE hive = id) FROM hives
----
1 | 23
2 | 0
3 | 12
4 | 0
5 | 0
6 | 0

SELECT id, ARRAY(SELECT kg FROM crops WHERE hive = id ORDER BY day DESC) FROM hives
----
1 | [4, 12, 12]
2 | []
3 | [7, NULL]
4 | []
5 | []
6 | []

-- Subqueries beside grouping and in the conditions of outer joins.
SELECT yard, (SELECT town FROM yards y WHERE y.yard = h.yard), count(*) FROM hives h GROUP BY yard
----
NULL | NULL | 1
30 | ely | 1
10 | ely | 2
20 | rye | 2

SELECT yard FROM hives h GROUP BY yard HAVING EXISTS (SELECT 1 FROM crops WHERE kg = min(h.frames))
----
10

SELECT (SELECT town FROM yards y WHERE y.yard = h.yard) AS town, sum((SELECT count(*) FROM crops WHERE hive = id)) FROM hives h GROUP BY 1
----
ely | 3
rye | 2
NULL | 0

SELECT (SELECT max(frames)) FROM hives
----
8

SELECT id, kg FROM hives h LEFT JOIN crops c ON hive = id AND kg = (SELECT min(kg) FROM crops d WHERE d.hive = h.id)
----
1 | 4
2 | NULL
3 | 7
4 | NULL
5 | NULL
6 | NULL

SELECT id, kg FROM hives h LEFT JOIN crops c ON EXISTS (SELECT 1 FROM yards y WHERE y.yard = h.yard AND y.yard = c.yard)
----
1 | 12
1 | 12
2 | 12
2 | 12
3 | NULL
3 | 7
4 | NULL
5 | 9
6 | NULL
6 | 7

SELECT id, kg FROM hives h FULL JOIN crops c ON hive = id AND c.yard IN (SELECT yard FROM yards WHERE town = 'rye')
----
NULL | 12
NULL | 12
NULL | 4
3 | NULL
3 | 7
NULL | 9
NULL | 0
6 | NULL
2 | NULL
5 | NULL
4 | NULL
1 | NULL

-- Three-valued IN, ANY and ALL.
SELECT id, (id, yard) IN (SELECT hive, yard FROM crops), (frames, yard) NOT IN (SELECT kg, yard FROM crops WHERE hive = 3) FROM hives
----
1 | true | true
2 | false | true
3 | true | NULL
4 | NULL | NULL
5 | NULL | true
6 | false | NULL

SELECT id FROM hives WHERE (id, yard) NOT IN (SELECT hive, yard FROM crops)
----
2
6

SELECT id, (yard, yard, frames, frames, yard + 1) IN (SELECT yard, yard, kg - 4, kg - 4, yard + hive FROM crops) FROM hives
----
1 | true
2 | NULL
3 | false
4 | NULL
5 | NULL
6 | false

SELECT id, frames NOT IN (SELECT kg FROM crops WHERE hive = id) FROM hives
----
1 | true
2 | true
3 | NULL
4 | true
5 | true
6 | true

SELECT id, frames > ALL (SELECT kg FROM crops WHERE hive = id), frames < ANY (SELECT kg FROM crops), frames = ALL (SELECT 8), frames <> ANY (SELECT kg FROM crops WHERE hive > id) FROM hives
----
1 | false | true | true | true
2 | true | true | false | true
3 | NULL | true | true | true
4 | true | true | false | true
5 | true | NULL | NULL | NULL
6 | true | true | false | true

SELECT id, (yard, frames) < ANY (SELECT yard, kg FROM crops WHERE hive = 3) FROM hives
----
1 | true
2 | true
3 | NULL
4 | NULL
5 | false
6 | true

SELECT id, breed LIKE ALL (SELECT '%' || substr(town, 2, 1) || '%' FROM yards WHERE yard IN (10, 30)) FROM hives
----
1 | false
2 | true
3 | NULL
4 | false
5 | true
6 | true

SELECT id, (yard, frames) >= (20, 8), (yard, frames) IN ((10, 8), (30, 1)), (yard, frames) IS NOT NULL, (yard, frames) IS DISTINCT FROM (30, NULL) FROM hives
----
1 | false | true | true | true
2 | false | false | true | true
3 | true | false | true | true
4 | NULL | false | false | true
5 | true | NULL | false | false
6 | false | false | true | true

-- Arrays.
SELECT yard, p, n FROM yards LEFT JOIN unnest(plants) WITH ORDINALITY u (p, n) ON true
----
10 | lime | 1
10 | clover | 2
10 | lime | 3
20 | NULL | NULL
30 | NULL | NULL
NULL | heather | 1
NULL | NULL | 2

SELECT yard, p FROM yards LEFT JOIN unnest(plants) p ON p > 'd'
----
10 | lime
10 | lime
20 | NULL
30 | NULL
NULL | heather

SELECT yard, p, g FROM yards, unnest(plants, gates) u (p, g)
----
10 | lime | 1
10 | clover | 3
10 | lime | NULL
20 | NULL | 2
20 | NULL | NULL
NULL | heather | NULL
NULL | NULL | NULL

SELECT yard, unnest(plants), generate_series(1, yard / 10) FROM yards
----
10 | lime | 1
10 | clover | NULL
10 | lime | NULL
20 | NULL | 1
20 | NULL | 2
30 | NULL | 1
30 | NULL | 2
30 | NULL | 3
NULL | heather | NULL
NULL | NULL | NULL

SELECT unnest(plants) AS plant, count(*) FROM yards GROUP BY 1
----
NULL | 1
lime | 2
heather | 1
clover | 1

SELECT yard, 2 = ANY (gates), 2 < ANY (gates), 0 < ALL (gates), 1 <> ALL (gates), gates[2], plants[2:] FROM yards
----
10 | false | true | true | false | 3 | [clover, lime]
20 | true | NULL | NULL | NULL | NULL | []
30 | false | false | true | true | NULL | NULL
NULL | NULL | NULL | NULL | NULL | NULL | [NULL]

SELECT yard FROM yards WHERE EXISTS (SELECT 1 FROM unnest(plants) p WHERE p = 'lime')
----
10

SELECT id FROM hives WHERE yard = ANY ('{10,30}') AND breed LIKE ANY (ARRAY['b%', 'i%'])
----
1
5

SELECT id, n FROM hives, generate_series(4, frames, 3) n
----
1 | 4
1 | 7
3 | 4
3 | 7
4 | 4

SELECT * FROM generate_series(9, 2, -3) WITH ORDINALITY
----
9 | 1
6 | 2
3 | 3

-- Aggregates that are made from others.
SELECT count(DISTINCT yard), count(DISTINCT breed), sum(DISTINCT frames), count(*), max(id) FILTER (WHERE frames < 8) FROM hives
----
3 | 3 | 16 | 6 | 6

SELECT yard, count(DISTINCT kg), count(DISTINCT day), sum(kg), count(*) FILTER (WHERE kg > 5) FROM crops GROUP BY yard
----
10 | 1 | 2 | 24 | 2
20 | 1 | 2 | 7 | 1
30 | 1 | 0 | 9 | 1
40 | 1 | 1 | 0 | 0
NULL | 1 | 1 | 4 | 0

SELECT count(DISTINCT id), count(*), sum(id), array_agg(id), bool_or(id > 0), stddev(id) FROM hives WHERE id < 0
----
0 | 0 | NULL | NULL | NULL | NULL

SELECT string_agg(breed, ', ' ORDER BY frames DESC, id), string_agg(DISTINCT breed, '/'), array_agg(yard ORDER BY yard NULLS FIRST) FROM hives
----
italian, buckfast, buckfast, italian, carniolan | buckfast/carniolan/italian | [NULL, 10, 10, 20, 20, 30]

SELECT array_agg(id) FROM (SELECT id FROM hives ORDER BY frames, id DESC) sorted
----
[2, 6, 4, 3, 1, 5]

SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY kg), percentile_disc(0.25) WITHIN GROUP (ORDER BY kg DESC), mode() WITHIN GROUP (ORDER BY yard), percentile_disc(ARRAY[0, 1]) WITHIN GROUP (ORDER BY kg) FROM crops
----
4.75 | 12 | 10 | [0, 12]

SELECT yard, round(var_samp(kg) * 100)::integer, round(stddev_pop(kg) * 100)::integer, bool_and(kg > 5) FROM crops GROUP BY yard
----
NULL | NULL | 0 | false
40 | NULL | 0 | false
30 | NULL | 0 | true
10 | 0 | 0 | true
20 | NULL | 0 | true

SELECT NOT (frames > 4), (frames > 4) AND true, count(*) FROM hives GROUP BY frames > 4
----
NULL | NULL | 1
true | false | 2
false | true | 3

SELECT yard, breed, grouping(yard, breed), count(*), sum(yard) FROM hives GROUP BY ROLLUP (yard, breed)
----
NULL | NULL | 3 | 6 | 90
NULL | buckfast | 0 | 1 | NULL
20 | italian | 0 | 1 | 20
20 | NULL | 0 | 1 | 20
30 | italian | 0 | 1 | 30
10 | buckfast | 0 | 1 | 10
10 | carniolan | 0 | 1 | 10
NULL | NULL | 1 | 1 | NULL
30 | NULL | 1 | 1 | 30
10 | NULL | 1 | 2 | 20
20 | NULL | 1 | 2 | 40

SELECT yard / 20 AS half, count(DISTINCT breed), (SELECT count(*) FROM crops WHERE kg > h.frames) FROM hives h GROUP BY GROUPING SETS ((1), (frames), ())
----
0 | 2 | 0
1 | 1 | 0
NULL | 1 | 0
NULL | 3 | 0
NULL | 1 | 5
NULL | 1 | 5
NULL | 1 | 4
NULL | 1 | 3
NULL | 1 | 0

-- Windows.
SELECT day, sum(kg) OVER (ORDER BY day RANGE BETWEEN '2 days' PRECEDING AND CURRENT ROW), count(*) OVER (ORDER BY kg DESC RANGE BETWEEN 3 PRECEDING AND 2 FOLLOWING) FROM crops
----
2030-06-01 | 12 | 2
2030-06-02 | 12 | 1
2030-06-03 | 24 | 2
2030-06-20 | 7 | 2
2030-07-09 | 4 | 2
2030-08-01 | 0 | 1
NULL | 9 | 4

SELECT id, lag(frames, 2, -1) OVER w, array_agg(id) OVER (w ROWS 1 PRECEDING), count(*) FILTER (WHERE frames = 8) OVER w, ntile(4) OVER w FROM hives WINDOW w AS (ORDER BY id)
----
1 | -1 | [1] | 1 | 1
2 | -1 | [1, 2] | 1 | 1
3 | 8 | [2, 3] | 2 | 2
4 | 0 | [3, 4] | 2 | 2
5 | 8 | [4, 5] | 2 | 3
6 | 5 | [5, 6] | 2 | 4

SELECT yard, sum(sum(kg)) OVER (ORDER BY yard GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM crops GROUP BY yard
----
10 | 31
20 | 40
30 | 16
40 | 13
NULL | 4

SELECT frames FROM hives ORDER BY frames DESC NULLS LAST FETCH FIRST 1 ROW WITH TIES
----
8
8

SELECT DISTINCT ON (yard) yard, id FROM hives ORDER BY yard, frames, id
----
10 | 2
20 | 6
30 | 5
NULL | 4

-- Names and types.
SELECT * FROM hives FULL JOIN crops USING (yard) NATURAL LEFT JOIN yards WHERE id IS NULL OR id = 5
----
30 | 5 | NULL | italian | NULL | 9 | NULL | ely | NULL | []
NULL | NULL | NULL | NULL | 1 | 4 | 2030-07-09 | NULL | NULL | NULL
40 | NULL | NULL | NULL | 9 | 0 | 2030-08-01 | NULL | NULL | NULL

SELECT day FROM crops WHERE hive = 9 UNION ALL SELECT '2031-01-01' UNION ALL SELECT NULL ORDER BY 1
----
2030-08-01
2031-01-01
NULL

SELECT yard FROM hives INTERSECT ALL SELECT yard FROM crops
----
NULL
30
10
10
20
20

SELECT id AS frames, id FROM hives ORDER BY frames DESC LIMIT 2
----
6 | 6
5 | 5

SELECT 'hive'::varchar(2), date '2030-01-31' + interval '1' month, '2030-01-01 10:00:00.6'::timestamp(0), '1.50'::numeric
----
hi | 2030-02-28 | 2030-01-01 10:00:01 | 1.5

-- Changes.
UPDATE hives SET (frames, breed) = ((SELECT count(*) FROM crops WHERE hive = id), DEFAULT) WHERE yard = 10

UPDATE hives h SET yard = y.yard + 1 FROM yards y, crops c WHERE y.yard = h.yard AND c.yard = y.yard AND town = 'rye'

DELETE FROM hives USING crops WHERE hive = id AND kg = 12

SELECT * FROM hives
----
4 | NULL | 5 | buckfast
5 | 30 | NULL | italian
2 | 10 | 0 | NULL
6 | 21 | 3 | italian
3 | 21 | 8 | NULL
