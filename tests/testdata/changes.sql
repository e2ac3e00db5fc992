-- Statements that change tables.

CREATE TABLE pots (id integer PRIMARY KEY, herb text NOT NULL, litres decimal(4,1) DEFAULT 1.5)

INSERT INTO pots VALUES (1, 'mint', 2), (2, 'sage', NULL)

INSERT INTO pots (herb, id) VALUES ('dill', 3)

INSERT INTO pots SELECT n, 'chive', n / 2 FROM generate_series(4, 6) g(n)

SELECT * FROM pots
----
1 | mint | 2
2 | sage | NULL
3 | dill | 1.5
4 | chive | 2
5 | chive | 2
6 | chive | 3

-- A statement that fails changes nothing.
INSERT INTO pots SELECT n, 'rue', 10 / (250 - n) FROM generate_series(10, 300) g(n)
---- error data: division by zero

INSERT INTO pots VALUES (7, 'bay', 1), (8, NULL, 1)
---- error data: herb

DELETE FROM pots WHERE 1 / (id - 6) = 0
---- error data: division by zero

SELECT count(*), sum(litres) FROM pots
----
6 | 10.5

load shelves (pot integer, shelf text)
pot,shelf
1,top
1,low
4,low
9,top

CREATE TABLE placed AS SELECT herb, shelf FROM pots FULL JOIN shelves ON pot = id

SELECT * FROM placed
----
NULL | top
chive | NULL
chive | NULL
chive | low
dill | NULL
mint | low
mint | top
sage | NULL

CREATE TABLE placed AS SELECT 1 AS n
---- error exists: placed

CREATE TABLE IF NOT EXISTS placed (n integer)

CREATE TABLE broken AS SELECT 1 / (id - 3) AS n FROM pots
---- error data: division by zero

SELECT * FROM broken
---- error not_found: broken

-- An insert does not see its own rows.
INSERT INTO placed SELECT a.herb, b.shelf FROM placed a JOIN placed b USING (shelf)

SELECT count(*) FROM placed
----
16

-- A row that matches twice is deleted once.
DELETE FROM pots USING shelves WHERE pot = id AND herb = 'mint'

DELETE FROM pots WHERE litres > 2 AND id NOT IN (SELECT pot FROM shelves)

UPDATE pots SET id = id + 10, litres = litres * 2 WHERE id IN (SELECT pot FROM shelves)

SELECT * FROM pots
----
14 | chive | 4
2 | sage | NULL
3 | dill | 1.5
5 | chive | 2

SELECT herb FROM pots WHERE id = 14
----
chive

load beds (line integer, col integer, crop text) key=line,col upsert
line,col,crop
1,1,leek
1,2,kale

load beds (line integer, col integer, crop text) key=line,col upsert
line,col,crop
1,2,
2,1,pea

SELECT * FROM beds
----
1 | 1 | leek
1 | 2 | NULL
2 | 1 | pea

load beds (line integer, col integer, crop text) key=line,col append
line,col,crop
1,1,bean

SELECT crop FROM beds JOIN shelves ON pot = line AND pot = col
----
bean
bean
leek
leek

load beds (crop text, sown date) replace
crop,sown
rye,2031-03-01

SELECT * FROM beds
----
rye | 2031-03-01

ALTER TABLE beds ADD COLUMN depth integer DEFAULT 3

ALTER TABLE beds ADD COLUMN note text

INSERT INTO beds VALUES ('oat', NULL, 5, 'thin')

ALTER TABLE beds RENAME TO plots

ALTER TABLE plots RENAME COLUMN crop TO plant

SELECT plant, depth, note FROM plots
----
oat | 5 | thin
rye | 3 | NULL

SELECT count(note), min(depth), sum(depth) FROM plots
----
1 | 3 | 8

SELECT plant FROM plots JOIN pots ON depth = id
----
oat
rye

SELECT * FROM beds
---- error not_found: beds

TRUNCATE plots

SELECT count(*) FROM plots
----
0

DROP TABLE plots

DROP TABLE IF EXISTS plots

DROP TABLE plots
---- error not_found: plots

CREATE TABLE plots (other text)

SELECT * FROM plots
----
