-- Subqueries and WITH.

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

SELECT name FROM crew WHERE boat IN (SELECT boat FROM trips)
----
ada
bo

SELECT name FROM crew WHERE boat NOT IN (SELECT boat FROM trips WHERE km > 0)
----
cy
ed
flo

SELECT name, boat IN (SELECT boat FROM trips), boat IN (SELECT boat FROM nobody) FROM crew
----
ada | true | false
bo | true | false
cy | NULL | false
di | NULL | false
ed | NULL | false
flo | NULL | false

SELECT port, berths FROM boats b WHERE EXISTS (SELECT * FROM trips t WHERE t.boat = b.boat)
----
oban | 2
oban | 4

SELECT port, berths FROM boats b WHERE NOT EXISTS (SELECT 1 FROM trips t WHERE t.boat = b.boat)
----
leith | 3
wick | 1

SELECT name FROM crew c WHERE pay > 800 OR EXISTS (SELECT 1 FROM crew o WHERE o.boss = c.id) OR boat IN (SELECT 40)
----
ada
cy
ed

SELECT name FROM crew c WHERE EXISTS (SELECT 1 FROM crew o WHERE o.pay > c.pay AND o.id > c.id)
----
bo
cy
di

SELECT name FROM crew c WHERE boat NOT IN (SELECT o.boat FROM crew o WHERE o.boss = c.boss AND o.id <> c.id)
----
ada
bo
cy

SELECT name FROM crew WHERE (boat, boss) IN (SELECT boat, berths FROM boats)
----
cy

-- A pair with a NULL in it is still unequal if its other half is.
except duckdb: it compares rows as whole values
SELECT name, (boat, boss) NOT IN (SELECT boat, berths FROM boats) FROM crew
----
ada | NULL
bo | true
cy | false
di | NULL
ed | NULL
flo | NULL

SELECT name, id > ALL (SELECT berths FROM boats), boat < ANY (SELECT boat FROM boats), id = ALL (SELECT boat FROM nobody) FROM crew
----
ada | false | true | true
bo | false | true | true
cy | false | true | true
di | false | NULL | true
ed | true | NULL | true
flo | true | true | true

SELECT name FROM crew WHERE pay > (SELECT avg(pay) FROM crew)
----
ada
flo

SELECT name FROM crew c WHERE pay = (SELECT max(pay) FROM crew o WHERE o.boat = c.boat)
----
ada
flo

-- A count over no rows is 0, not NULL.
SELECT berths, (SELECT count(*) FROM trips t WHERE t.boat = b.boat), (SELECT sum(km) FROM trips t WHERE t.boat = b.boat) FROM boats b
----
1 | 0 | NULL
2 | 3 | 92
3 | 0 | NULL
4 | 1 | 7

SELECT berths FROM boats b WHERE (SELECT count(*) + 1 FROM trips t WHERE t.boat = b.boat) = 1
----
1
3

SELECT berths, (SELECT count(*) FROM trips t WHERE t.boat = b.boat GROUP BY t.boat) FROM boats b
----
1 | NULL
2 | 3
3 | NULL
4 | 1

SELECT berths, (SELECT count(*) FROM trips t WHERE t.boat = b.boat HAVING count(*) < 2) FROM boats b
----
1 | 0
2 | NULL
3 | 0
4 | 1

SELECT berths FROM boats b WHERE EXISTS (SELECT max(km) FROM trips t WHERE t.boat = b.boat)
----
1
2
3
4

SELECT name, (SELECT count(*) FROM crew o WHERE o.pay < c.pay OR c.pay IS NULL) FROM crew c
----
ada | 4
bo | 1
cy | 1
di | 0
ed | 6
flo | 3

SELECT name, (SELECT port FROM boats b WHERE b.boat = c.boat), (SELECT note FROM nobody) FROM crew c
----
ada | oban | NULL
bo | oban | NULL
cy | wick | NULL
di | NULL | NULL
ed | NULL | NULL
flo | wick | NULL

SELECT berths, (SELECT day FROM trips t WHERE t.boat = b.boat ORDER BY day LIMIT 1) FROM boats b
----
1 | NULL
2 | 2030-05-01
3 | NULL
4 | 2030-06-10

SELECT name FROM crew c WHERE EXISTS (
  SELECT 1 FROM boats b WHERE b.boat = c.boat AND EXISTS (SELECT 1 FROM trips t WHERE t.boat = b.boat AND km > 30 * c.id))
----
ada

SELECT name FROM crew c WHERE id IN (SELECT berths FROM boats b WHERE b.boat = c.boat UNION SELECT c.boss + 1)
----
bo
di

SELECT boat, sum(pay) FROM crew c GROUP BY boat HAVING count(*) > (SELECT min(berths) FROM boats b WHERE b.boat = c.boat)
----
20 | 1070.75

SELECT name, port FROM crew c LEFT JOIN boats b ON b.boat = c.boat AND b.boat IN (SELECT boat FROM trips)
----
ada | oban
bo | oban
cy | NULL
di | NULL
ed | NULL
flo | NULL

SELECT name FROM crew c ORDER BY (SELECT count(*) FROM crew o WHERE o.boss = c.id) DESC, name
----
cy
ada
bo
di
ed
flo

SELECT (SELECT km FROM trips t WHERE t.boat = b.boat) FROM boats b
---- error data: more than one row

SELECT (SELECT km FROM trips)
---- error data: more than one row

-- Only the rows that are asked for have to be single.
SELECT (SELECT km FROM trips t WHERE t.boat = b.boat) FROM boats b WHERE berths = 4
----
7

SELECT a, b FROM (SELECT boat, count(*) FROM trips GROUP BY 1) t(a, b) WHERE b > 1
----
10 | 3

WITH far AS (SELECT boat, max(km) AS km FROM trips GROUP BY boat), named(port, km) AS (SELECT port, km FROM boats JOIN far USING (boat))
SELECT port, km, (SELECT count(*) FROM far WHERE far.km > named.km) FROM named
----
oban | 40 | 1
oban | 7 | 2

-- WITH hides a table of the same name, but not from itself.
WITH boats AS (SELECT boat + 10 AS boat FROM boats) SELECT name FROM crew JOIN boats USING (boat)
----
cy
ed
flo

-- A WITH query is computed once, however often it is read.
WITH r AS (SELECT id, random() AS x FROM crew) SELECT count(*) FROM r a JOIN r b ON a.id = b.id AND a.x = b.x
----
6
