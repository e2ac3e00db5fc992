-- Rewrites that rest on statistics or move work across joins.
load ports (id integer, name text, coast integer) key=id
id,name,coast
1,Aber,1
2,Brine,1
3,Cove,2
4,Cove,
5,Dune,9
6,,2

load coasts (id integer, name text) key=id
id,name
1,east
2,west
3,west

load berths (port integer, depth integer) key=port
port,depth
1,4
1,4
1,9
2,0
4,
7,3

load calls (n integer, port integer, tons integer) key=n
n,port,tons
1,1,3
2,1,5
3,4,0
4,1,
5,1,5
6,8,3
7,1,0
8,8,20
9,2,3
10,1,
11,2,0
12,1,3
13,2,0
14,1,3
15,2,3
16,1,20
17,2,5
18,8,0
19,1,0
20,4,3
21,1,20
22,2,
23,2,20
24,,3
25,8,0
26,4,5
27,8,3
28,4,5
29,1,0
30,2,3
31,1,
32,1,5
33,,3
34,8,20
35,,5
36,,3
37,1,0
38,1,5
39,1,5
40,2,0

-- Grouping before a join: partial results are repeated as rows would be.
SELECT b.depth, count(*), count(tons), sum(tons), min(tons), max(n) FROM berths b JOIN calls c ON c.port = b.port GROUP BY b.depth ORDER BY 1
----
0 | 9 | 8 | 34 | 0 | 40
4 | 34 | 28 | 148 | 0 | 39
9 | 17 | 14 | 74 | 0 | 39
NULL | 4 | 4 | 13 | 0 | 28

-- A padded row counts once for count(*), and not at all for count(n).
SELECT p.id, count(*), count(n), sum(tons * 2) FROM ports p LEFT JOIN calls c ON c.port = p.id GROUP BY p.id ORDER BY 1
----
1 | 17 | 17 | 148
2 | 9 | 9 | 68
3 | 1 | 0 | NULL
4 | 4 | 4 | 26
5 | 1 | 0 | NULL
6 | 1 | 0 | NULL

SELECT p.name, count(*), count(n), sum(coalesce(tons, 100)) FROM ports p LEFT JOIN calls c ON c.port = p.id GROUP BY p.name ORDER BY 1
----
Aber | 17 | 17 | 374
Brine | 9 | 9 | 134
Cove | 5 | 4 | 113
Dune | 1 | 0 | 100
NULL | 1 | 0 | 100

SELECT p.name, count(*), sum(tons) FROM calls c LEFT JOIN ports p ON c.port = p.id AND p.coast = 1 GROUP BY p.name ORDER BY 1
----
Aber | 17 | 74
Brine | 9 | 34
NULL | 14 | 73

SELECT count(*), count(tons), sum(tons) FROM ports p JOIN calls c ON c.port = p.id AND p.name = 'Dune'
----
0 | 0 | NULL

SELECT b.port + 1, c.port, count(*) FROM berths b LEFT JOIN calls c ON c.port = b.port AND c.port < b.depth GROUP BY 1, 2 ORDER BY 1, 2
----
2 | 1 | 51
3 | NULL | 1
5 | NULL | 1
8 | NULL | 1

-- A unique key decides other group keys only where no join has padded it away.
SELECT p.id, p.name, k.name, count(*), max(tons + k.id) FROM calls c JOIN ports p ON c.port = p.id JOIN coasts k ON k.id = p.coast GROUP BY 1, 2, 3 ORDER BY 1
----
1 | Aber | east | 17 | 21
2 | Brine | east | 9 | 21

SELECT p.id, c.port, p.name, count(*) FROM calls c FULL JOIN ports p ON c.port = p.id GROUP BY 1, 2, 3 ORDER BY 1, 2
----
1 | 1 | Aber | 17
2 | 2 | Brine | 9
3 | NULL | Cove | 1
4 | 4 | Cove | 4
5 | NULL | Dune | 1
6 | NULL | NULL | 1
NULL | 8 | NULL | 6
NULL | NULL | NULL | 4

SELECT c.port, p.name, count(*) FROM calls c LEFT JOIN ports p ON c.port = p.id AND tons > 3 GROUP BY 1, 2 ORDER BY 1, 2
----
1 | Aber | 7
1 | NULL | 10
2 | Brine | 2
2 | NULL | 7
4 | Cove | 2
4 | NULL | 2
8 | NULL | 6
NULL | NULL | 4

SELECT DISTINCT p.id FROM ports p JOIN berths b ON b.port = p.id ORDER BY 1
----
1
2
4

SELECT k.id, count(*) FROM ports p LEFT JOIN coasts k ON k.id = p.id GROUP BY k.id ORDER BY 1
----
1 | 1
2 | 1
3 | 1
NULL | 3

-- A left join that nothing reads goes only if it cannot repeat a row.
SELECT count(*) FROM ports p LEFT JOIN coasts k ON k.id = p.coast LEFT JOIN berths b ON b.port = p.id
----
8

-- A column with no NULLs gets some from an outer join.
SELECT count(k.id), count(p.id), count(*) FROM ports p FULL JOIN coasts k ON k.id = p.coast
----
5 | 6 | 7

-- Only padded rows are wanted.
SELECT p.id, b.depth, k.name FROM ports p LEFT JOIN berths b ON b.port = p.id LEFT JOIN coasts k ON k.id = coalesce(b.depth, p.coast) WHERE b.port IS NULL ORDER BY 1
----
3 | NULL | west
5 | NULL | NULL
6 | NULL | west

SELECT p.id FROM ports p LEFT JOIN berths b ON b.port = p.id WHERE b.depth IS NULL ORDER BY 1
----
3
4
5
6

-- A guard on the preserved side protects the key that is computed from it.
except duckdb postgres: they may divide first
SELECT b.port, p.id FROM berths b LEFT JOIN ports p ON b.depth <> 0 AND p.id = 9 / b.depth ORDER BY 1, 2
----
1 | 1
1 | 2
1 | 2
2 | NULL
4 | NULL
7 | 3

-- The join removes the berth whose depth is 0.
except duckdb postgres: they may divide first
SELECT b.port FROM berths b JOIN ports p ON p.id = b.port AND p.name <> 'Brine' WHERE 9 / b.depth = 1
----
1
