-- Statistics may answer or prune only when they are exact.

load crates (id integer, code text)
id,code
1,north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-58
2,north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-13

SELECT right(min(code), 8), right(max(code), 8), length(max(code)) FROM crates
----
store-13 | store-58 | 310

SELECT id FROM crates WHERE code > 'north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-north-east-cold-store-2'
----
1

-- Of these two sets of blocks, one has exact bounds and one does not.
load crates (id integer, code text) append
id,code
3,cellar
4,loft

SELECT min(code), right(max(code), 8) FROM crates
----
cellar | store-58

load ferns (id integer, name text, cm integer)
id,name,cm
1,lady,60
2,royal,150

load ferns (id integer, name text, cm integer) append
id,name,cm
3,,
4,,

load ferns (id integer, name text, cm integer) append
id,name,cm
5,bracken,200
6,wood,

SELECT count(*), count(cm), min(name), max(name), min(cm), max(cm), sum(cm), avg(cm) FROM ferns
----
6 | 3 | bracken | wood | 60 | 200 | 410 | 136.6666666666666667

SELECT count(*), min(cm) FROM ferns WHERE cm >= 150
----
2 | 150

SELECT count(*) FROM ferns WHERE cm IS NULL
----
3

SELECT count(*) FROM ferns WHERE cm <> 200
----
2

SELECT id FROM ferns WHERE cm < 150.5 AND cm > 59.5
----
1
2

SELECT id FROM ferns WHERE cm NOT IN (60, NULL)
----

SELECT id FROM ferns WHERE name LIKE 'b%' OR cm = 60
----
1
5

DELETE FROM ferns WHERE cm = 200 OR name = 'wood'

SELECT count(*), count(cm), min(name), max(name), max(cm), sum(cm) FROM ferns
----
4 | 2 | lady | royal | 150 | 210

ANALYZE ferns

SELECT count(*), count(cm), min(name), max(name), max(cm), sum(cm) FROM ferns
----
4 | 2 | lady | royal | 150 | 210

DELETE FROM ferns

SELECT count(*), min(name), sum(cm), avg(cm) FROM ferns
----
0 | NULL | NULL | NULL

load ledger (id integer, amount bigint)
id,amount
1,9223372036854775807
2,9223372036854775807
3,-1

SELECT sum(amount) FROM ledger
----
18446744073709551613
