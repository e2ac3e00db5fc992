-- Keys that are equal but stored differently, and keys that only look equal.

load shorts (k smallint, n integer) key=k
k,n
-7,1
3,2
21,3

load ints (k integer, n integer) key=k
k,n
-7,1
3,2
21,3
65539,4

load longs (k bigint, n integer) key=k
k,n
-7,1
21,2
4294967299,3

-- 4294967299 is 3 in 32 bits, and 65539 is 3 in 16.
SELECT i.k FROM ints i JOIN longs l ON l.k = i.k
----
-7
21

SELECT s.k, i.n FROM shorts s JOIN ints i ON i.k = s.k
----
-7 | 1
21 | 3
3 | 2

load tenths (k decimal(6,1), n integer) key=k
k,n
-7.0,1
3.5,2
21.0,3

load mills (k decimal(30,3), n integer) key=k
k,n
3.500,1
21.001,2
0.210,3
18446744073709551.637,4

SELECT t.k FROM tenths t JOIN mills m ON m.k = t.k
----
3.5

SELECT t.k, i.n FROM tenths t JOIN ints i ON i.k = t.k
----
-7 | 1
21 | 3

load gauges (id integer, level double precision) key=level
id,level
1,-0.0
2,3.5
3,NaN
4,Infinity
5,

load notches (level double precision, name text) key=level
level,name
0.0,rest
NaN,broken
Infinity,over
-Infinity,under

SELECT g.id, n.name FROM gauges g JOIN notches n ON n.level = g.level
----
1 | rest
3 | broken
4 | over

SELECT count(*) FROM (SELECT level FROM gauges UNION SELECT level FROM notches) levels
----
6

SELECT g.id FROM gauges g JOIN tenths t ON t.k = g.level
----
2

-- NaN is above every number.
SELECT id FROM gauges WHERE level > 1e300
----
3
4

SELECT id FROM gauges ORDER BY level
----
1
2
4
3
5

SELECT min(level), max(level) FROM gauges
----
0 | NaN

load flashes (id integer, seen timestamptz)
id,seen
1,2029-11-20T21:15:00.125Z

load photos (id integer, taken timestamptz)
id,taken
4,2029-11-20T16:15:00.125000-05:00
5,2029-11-20T21:15:00.125001Z
6,2029-11-20T21:15:00.125000-05:00

SELECT f.id, p.id FROM flashes f JOIN photos p ON p.taken = f.seen
----
1 | 4

load days (day date, n integer) key=day
day,n
1969-12-31,1
2029-11-20,2

load moments (moment timestamp, n integer) key=moment
moment,n
1969-12-31 00:00:00,1
2029-11-20 00:00:00.000001,2

SELECT d.n, m.n FROM days d JOIN moments m ON m.moment = d.day
----
1 | 1

load seats (id integer, block text, place text) key=block,place
id,block,place
1,A1,12
2,A11,2
3,x:y,z
4,"",A112

load tickets (id integer, block text, place text) key=place,block
id,block,place
7,A1,12
8,x,y:z
9,A112,""

SELECT s.id, t.id FROM seats s JOIN tickets t ON t.block = s.block AND t.place = s.place
----
1 | 7

SELECT s.id, t.id FROM seats s JOIN tickets t ON t.place = s.block AND t.block = s.place
----
4 | 9

-- Being keyed on two columns does not place rows by one of them.
SELECT s.id, t.id FROM seats s JOIN tickets t ON t.block = s.block
----
1 | 7

SELECT a.n, b.n FROM (VALUES (INTERVAL '1 day', 1), (INTERVAL '1 month', 2)) a(span, n)
JOIN (VALUES (INTERVAL '24 hours', 1), (INTERVAL '30 days', 2)) b(span, n) ON a.span = b.span
----
1 | 1
2 | 2
