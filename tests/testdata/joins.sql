-- Every kind of join.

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

SELECT name, port FROM crew JOIN boats ON boats.boat = crew.boat
----
ada | oban
bo | oban
cy | wick
flo | wick

SELECT name, port FROM crew LEFT JOIN boats ON boats.boat = crew.boat
----
ada | oban
bo | oban
cy | wick
di | NULL
ed | NULL
flo | wick

SELECT name, port FROM crew RIGHT JOIN boats ON boats.boat = crew.boat
----
NULL | leith
NULL | oban
ada | oban
bo | oban
cy | wick
flo | wick

SELECT name, port FROM crew FULL JOIN boats ON boats.boat = crew.boat
----
NULL | leith
NULL | oban
ada | oban
bo | oban
cy | wick
di | NULL
ed | NULL
flo | wick

SELECT count(*), sum(id * berths) FROM crew CROSS JOIN boats
----
24 | 210

SELECT name, km FROM crew, boats, trips WHERE trips.boat = boats.boat AND crew.boat = boats.boat
----
ada | 12
ada | 40
ada | 40
bo | 12
bo | 40
bo | 40

SELECT * FROM boats JOIN trips USING (boat)
----
10 | oban | 2 | 2030-05-01 | 12
10 | oban | 2 | 2030-05-03 | 40
10 | oban | 2 | 2030-05-03 | 40
30 | oban | 4 | 2030-06-10 | 7

SELECT boat, boats.boat, trips.boat, km FROM boats FULL JOIN trips USING (boat)
----
10 | 10 | 10 | 12
10 | 10 | 10 | 40
10 | 10 | 10 | 40
20 | 20 | NULL | NULL
30 | 30 | 30 | 7
50 | NULL | 50 | 90
NULL | NULL | NULL | NULL
NULL | NULL | NULL | NULL

SELECT * FROM boats NATURAL RIGHT JOIN trips
----
10 | oban | 2 | 2030-05-01 | 12
10 | oban | 2 | 2030-05-03 | 40
10 | oban | 2 | 2030-05-03 | 40
30 | oban | 4 | 2030-06-10 | 7
50 | NULL | NULL | 2030-07-01 | 90
NULL | NULL | NULL | 2030-06-11 | NULL

SELECT boat, count(*) FROM crew FULL JOIN boats USING (boat) FULL JOIN trips USING (boat) GROUP BY boat
----
10 | 6
20 | 2
30 | 1
40 | 1
50 | 1
NULL | 3

except duckdb: it refuses a NATURAL join with no common column
SELECT count(*) FROM boats NATURAL JOIN (SELECT km FROM trips) t
----
24

SELECT c.name, b.name, g.name FROM crew c LEFT JOIN crew b ON b.id = c.boss LEFT JOIN crew g ON g.id = b.boss
----
ada | NULL | NULL
bo | ada | NULL
cy | ada | NULL
di | cy | ada
ed | cy | ada
flo | cy | ada

SELECT name, port FROM crew JOIN boats ON boats.boat / 10 = crew.id + 1
----
ada | wick
bo | oban

SELECT name, port FROM crew JOIN boats ON length(name) + 2 = length(port) AND berths > 2
----
ada | leith
bo | oban
cy | oban
di | oban
ed | oban
flo | leith

SELECT name, port FROM crew JOIN boats ON boats.boat IS NOT DISTINCT FROM crew.boat
----
ada | oban
bo | oban
cy | wick
di | leith
flo | wick

SELECT name, port FROM crew LEFT JOIN boats ON boats.boat = crew.boat AND pay > 400 * berths
----
ada | oban
bo | NULL
cy | wick
di | NULL
ed | NULL
flo | wick

SELECT name, port FROM crew FULL JOIN boats ON boats.boat = crew.boat AND pay > 400 * berths
----
NULL | leith
NULL | oban
ada | oban
bo | NULL
cy | wick
di | NULL
ed | NULL
flo | wick

-- Rows that the inner join of the brackets drops come back padded.
SELECT name, port, km FROM crew LEFT JOIN (boats JOIN trips ON trips.boat = boats.boat AND km < 20) ON boats.boat = crew.boat
----
ada | oban | 12
bo | oban | 12
cy | NULL | NULL
di | NULL | NULL
ed | NULL | NULL
flo | NULL | NULL

SELECT name, port, km FROM crew LEFT JOIN boats ON boats.boat = crew.boat RIGHT JOIN trips ON trips.boat = boats.boat
----
NULL | NULL | 7
NULL | NULL | 90
NULL | NULL | NULL
ada | oban | 12
ada | oban | 40
ada | oban | 40
bo | oban | 12
bo | oban | 40
bo | oban | 40

-- A constant from the optional side is NULL where there is no match.
SELECT name, one, known FROM crew LEFT JOIN (SELECT boat, 1 AS one, coalesce(port, '?') AS known FROM boats) b USING (boat)
----
ada | 1 | oban
bo | 1 | oban
cy | 1 | wick
di | NULL | NULL
ed | NULL | NULL
flo | 1 | wick

-- Padded rows are not where their NULL key would put them.
SELECT boats.boat, count(*) FROM trips LEFT JOIN boats ON boats.boat = trips.boat GROUP BY boats.boat
----
10 | 3
30 | 1
NULL | 2

SELECT port, count(*), count(km), sum(km) FROM boats LEFT JOIN trips USING (boat) GROUP BY port
----
leith | 1 | 0 | NULL
oban | 4 | 4 | 99
wick | 1 | 0 | NULL

-- Counting may start below the join, and a group of padded rows still counts 0.
SELECT count(*), count(km), count(t.boat) FROM crew c LEFT JOIN trips t ON t.km > 100 * c.id
----
6 | 0 | 0

SELECT c.id % 2, count(*), count(n) FROM crew c LEFT JOIN (SELECT n, n % 2 * 2 + 1 AS id FROM generate_series(1, 4000) g(n)) g USING (id) GROUP BY 1
----
0 | 3 | 0
1 | 4001 | 4000

-- Empty sides.
SELECT port, note FROM boats JOIN nobody USING (boat)
----

SELECT port, note FROM boats LEFT JOIN nobody USING (boat)
----
leith | NULL
oban | NULL
oban | NULL
wick | NULL

SELECT port, note FROM nobody FULL JOIN boats USING (boat)
----
leith | NULL
oban | NULL
oban | NULL
wick | NULL

SELECT count(*), max(port) FROM nobody, boats
----
0 | NULL

SELECT port, km FROM boats LEFT JOIN trips ON false
----
leith | NULL
oban | NULL
oban | NULL
wick | NULL

SELECT count(*), count(port), count(day) FROM boats FULL JOIN trips ON false
----
10 | 4 | 6

-- No equality.
SELECT name, port FROM crew JOIN boats ON id < berths
----
ada | leith
ada | oban
ada | oban
bo | leith
bo | oban
cy | oban

SELECT km, name FROM trips LEFT JOIN crew ON km BETWEEN boss * 5 AND id * 7
----
12 | bo
12 | cy
40 | flo
40 | flo
7 | bo
7 | cy
90 | NULL
NULL | NULL

SELECT km, band FROM trips JOIN (VALUES (0, 12, 'short'), (12, 90, 'long')) b(low, high, band) ON km >= low AND km < high
----
12 | long
40 | long
40 | long
7 | short

SELECT name, port FROM crew RIGHT JOIN boats ON crew.boat = boats.boat OR id = berths + 3
----
NULL | oban
ada | oban
bo | oban
cy | wick
di | wick
ed | oban
flo | leith
flo | wick

SELECT name, port FROM crew JOIN boats ON port LIKE '%' || right(name, 1) || '%'
----
ada | oban
ada | oban
bo | oban
bo | oban
di | leith
di | wick
flo | oban
flo | oban

SELECT count(*) FROM crew a JOIN crew b ON a.pay <> b.pay
----
18

except postgres: its FULL JOIN needs an equality
SELECT name, port FROM crew FULL JOIN boats ON id + 1 < berths
----
NULL | oban
NULL | wick
ada | leith
ada | oban
bo | oban
cy | NULL
di | NULL
ed | NULL
flo | NULL

-- Table functions.
SELECT n, name FROM generate_series(0, 8, 2) g(n) LEFT JOIN crew ON id = n
----
0 | NULL
2 | bo
4 | di
6 | flo
8 | NULL

SELECT count(*), sum(a.n) FROM generate_series(1, 20000) a(n) JOIN generate_series(3, 30000, 3) b(n) ON a.n = b.n
----
6666 | 66663333

SELECT n FROM generate_series(5, 1, -2) g(n) JOIN (VALUES (1), (5), (5), (NULL)) v(m) ON m = n
----
1
5
5

SELECT d, count(km) FROM generate_series(TIMESTAMP '2030-05-01', TIMESTAMP '2030-05-03', INTERVAL '1 day') g(d)
LEFT JOIN trips ON day = d GROUP BY d
----
2030-05-01 | 1
2030-05-02 | 0
2030-05-03 | 2

SELECT port, km FROM boats b LEFT JOIN LATERAL (SELECT km FROM trips t WHERE t.boat = b.boat ORDER BY km DESC LIMIT 1) t ON true
----
leith | NULL
oban | 40
oban | 7
wick | NULL

-- One key that matches many rows on both sides.
SELECT count(*), sum(a.n - b.n) FROM generate_series(1, 600) a(n) JOIN generate_series(1, 500) b(n) ON a.n / 1000 = b.n / 1000
----
300000 | 15000000

SELECT name, km FROM crew JOIN trips USING (boat) ORDER BY km DESC, name LIMIT 3 OFFSET 1
----
ada | 40
bo | 40
bo | 40

params oban | 400
SELECT name FROM crew JOIN boats USING (boat) WHERE port = $1 AND pay > $2
----
ada
bo

params NULL
SELECT name FROM crew WHERE boss IS NOT DISTINCT FROM $1
----
ada

params 2030-05-03 | 1
SELECT km FROM trips WHERE day = $1 LIMIT $2
----
40
