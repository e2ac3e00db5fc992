-- Grouping, DISTINCT, set operations, windows and ordering.

load crew (id integer, name text, boat integer, boss integer, pay decimal(7,2)) key=id
id,name,boat,boss,pay
1,ada,10,,900.00
2,bo,10,1,450.50
3,cy,20,1,450.50
4,di,,3,300.00
5,ed,40,3,
6,flo,20,3,620.25

load boats (boat integer, port text, berths integer) key=boat
boat,port,berths
10,oban,2
20,wick,1
30,oban,4
,leith,3

load trips (boat integer, day date, km integer)
boat,day,km
10,2030-05-01,12
10,2030-05-03,40
10,2030-05-03,40
30,2030-06-10,7
,2030-06-11,
50,2030-07-01,90

load nobody (boat integer, note text)
boat,note

SELECT boat, count(*), count(pay), sum(pay), min(name), max(pay), avg(pay) FROM crew GROUP BY boat
----
10 | 2 | 2 | 1350.5 | ada | 900 | 675.25
20 | 2 | 2 | 1070.75 | cy | 620.25 | 535.375
40 | 1 | 0 | NULL | ed | NULL | NULL
NULL | 1 | 1 | 300 | di | 300 | 300

SELECT count(*), sum(boat), max(note), avg(boat) FROM nobody
----
0 | NULL | NULL | NULL

SELECT note, count(*) FROM nobody GROUP BY note
----

SELECT id % 2 AS odd, boss, count(*) FROM crew GROUP BY odd, 2
----
0 | 1 | 1
0 | 3 | 2
1 | 1 | 1
1 | 3 | 1
1 | NULL | 1

SELECT boat / 10 + 1, sum(km) FROM trips GROUP BY boat / 10 HAVING sum(km) > 10
----
2 | 92
6 | 90

SELECT 1 FROM crew HAVING count(*) > 6
----

SELECT count(DISTINCT boat), count(DISTINCT day), sum(DISTINCT km), sum(km), count(*) FROM trips
----
3 | 5 | 149 | 189 | 6

SELECT boss, count(DISTINCT boat), count(*) FILTER (WHERE pay > 400), sum(DISTINCT pay) FILTER (WHERE id > 1) FROM crew GROUP BY boss
----
1 | 2 | 2 | 450.5
3 | 2 | 1 | 920.25
NULL | 1 | 1 | NULL

SELECT boat, bool_and(pay > 450), bool_or(pay > 600), string_agg(name, '+' ORDER BY name DESC) FROM crew GROUP BY boat
----
10 | true | true | bo+ada
20 | true | true | flo+cy
40 | NULL | NULL | ed
NULL | false | false | di

SELECT stddev_samp(km), var_pop(km), percentile_cont(0.25) WITHIN GROUP (ORDER BY km) FROM trips
----
32.9727159936818065 | 869.76 | 12

SELECT n % 3, count(*), sum(n), count(DISTINCT n / 7) FROM generate_series(1, 20000) g(n) GROUP BY 1
----
0 | 6666 | 66663333 | 2857
1 | 6667 | 66670000 | 2858
2 | 6667 | 66676667 | 2858

SELECT DISTINCT boat, km FROM trips
----
10 | 12
10 | 40
30 | 7
50 | 90
NULL | NULL

SELECT DISTINCT ON (boat) boat, name FROM crew ORDER BY boat, pay DESC
----
10 | ada
20 | flo
40 | ed
NULL | di

SELECT boat FROM crew UNION SELECT boat FROM trips
----
10
20
30
40
50
NULL

SELECT boat FROM boats UNION ALL SELECT pay FROM crew WHERE id < 3 UNION ALL SELECT NULL
----
10
20
30
450.5
900
NULL
NULL

SELECT boat FROM crew INTERSECT SELECT boat FROM trips
----
10
NULL

SELECT boat FROM crew INTERSECT ALL SELECT boat FROM trips
----
10
10
NULL

SELECT boat FROM trips EXCEPT SELECT boat FROM boats
----
50

SELECT boat FROM trips EXCEPT ALL SELECT boat FROM boats
----
10
10
50

-- INTERSECT binds tighter than UNION.
SELECT 1 UNION SELECT boat FROM boats INTERSECT SELECT 30
----
1
30

(SELECT name FROM crew ORDER BY pay LIMIT 1) UNION SELECT port FROM boats ORDER BY name DESC LIMIT 4
----
wick
oban
leith
di

SELECT name, row_number() OVER (ORDER BY pay DESC, id), rank() OVER (ORDER BY pay), dense_rank() OVER (ORDER BY pay) FROM crew
----
ada | 2 | 5 | 4
bo | 4 | 2 | 2
cy | 5 | 2 | 2
di | 6 | 1 | 1
ed | 1 | 6 | 5
flo | 3 | 4 | 3

SELECT name, ntile(4) OVER (ORDER BY id), percent_rank() OVER w, cume_dist() OVER w FROM crew WINDOW w AS (ORDER BY pay)
----
ada | 1 | 0.8 | 0.8333333333333334
bo | 1 | 0.2 | 0.5
cy | 2 | 0.2 | 0.5
di | 2 | 0 | 0.16666666666666666
ed | 3 | 1 | 1
flo | 4 | 0.6 | 0.6666666666666666

SELECT name, lag(name) OVER w, lead(name, 2, 'none') OVER w, first_value(name) OVER w, nth_value(name, 2) OVER w
FROM crew WINDOW w AS (PARTITION BY boss ORDER BY id)
----
ada | NULL | none | ada | NULL
bo | NULL | none | bo | NULL
cy | bo | none | bo | cy
di | NULL | flo | di | NULL
ed | di | none | di | ed
flo | ed | none | di | ed

-- Rows that tie share one running total.
SELECT day, sum(km) OVER (ORDER BY day), count(km) OVER (PARTITION BY boat), avg(km) OVER () FROM trips
----
2030-05-01 | 12 | 3 | 37.8
2030-05-03 | 92 | 3 | 37.8
2030-05-03 | 92 | 3 | 37.8
2030-06-10 | 99 | 1 | 37.8
2030-06-11 | 99 | 0 | 37.8
2030-07-01 | 189 | 1 | 37.8

SELECT id, sum(pay) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING),
  max(pay) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) FROM crew
----
1 | 1350.5 | NULL
2 | 1801 | 900
3 | 1201 | 900
4 | 750.5 | 450.5
5 | 920.25 | 450.5
6 | 620.25 | 300

SELECT day, count(*) OVER (ORDER BY day RANGE BETWEEN INTERVAL '2 days' PRECEDING AND CURRENT ROW),
  count(*) OVER (ORDER BY km GROUPS 1 PRECEDING) FROM trips
----
2030-05-01 | 1 | 2
2030-05-03 | 3 | 3
2030-05-03 | 3 | 3
2030-06-10 | 1 | 1
2030-06-11 | 2 | 2
2030-07-01 | 1 | 3

SELECT port, sum(km), rank() OVER (ORDER BY sum(km) DESC NULLS LAST) FROM boats LEFT JOIN trips USING (boat) GROUP BY port
----
leith | NULL | 2
oban | 99 | 1
wick | NULL | 2

SELECT name FROM (SELECT name, row_number() OVER (PARTITION BY boat ORDER BY id DESC) AS n FROM crew) c WHERE n = 1 AND name > 'c'
----
di
ed
flo

SELECT name FROM crew ORDER BY pay, name DESC
----
di
cy
bo
flo
ada
ed

SELECT name FROM crew ORDER BY pay DESC, id
----
ed
ada
flo
bo
cy
di

SELECT name FROM crew ORDER BY boat NULLS FIRST, pay DESC NULLS LAST
----
di
ada
bo
flo
cy
ed

-- In ORDER BY, an output name comes before a column of the table.
SELECT -id AS id FROM crew ORDER BY id LIMIT 2
----
-6
-5

SELECT id FROM crew ORDER BY id OFFSET 4
----
5
6

SELECT id FROM crew ORDER BY id FETCH FIRST 2 ROWS ONLY
----
1
2

SELECT id FROM crew LIMIT 0
----

SELECT count(*) FROM (SELECT * FROM crew LIMIT 4) c
----
4

SELECT count(*) FROM (SELECT * FROM crew LIMIT ALL OFFSET 5) c
----
1

SELECT n FROM generate_series(1, 30000) g(n) ORDER BY n % 1000 DESC, n LIMIT 3 OFFSET 9000
----
699
1699
2699
