CREATE TABLE posts (id integer PRIMARY KEY, tags integer[])

INSERT INTO posts VALUES (1, ARRAY[1, 2, 2, 3]), (2, ARRAY[3, NULL]), (3, ARRAY[]::integer[]), (4, NULL), (5, ARRAY[NULL::integer]), (6, ARRAY[9])

CREATE TABLE readers (name text, likes integer[])

INSERT INTO readers VALUES ('a', ARRAY[3, 2, 1, 1]), ('a', ARRAY[3, 2, 1, 1]), ('b', ARRAY[NULL, 2]), ('c', ARRAY[7, NULL]), ('d', NULL)

-- A pair matches once however many elements it shares, equal rows match each, and NULL elements match nothing.
SELECT id, name FROM posts JOIN readers ON tags && likes
----
1 | a
1 | a
1 | b
2 | a
2 | a

SELECT id, name FROM posts LEFT JOIN readers ON likes && tags AND id + length(name) > 2 WHERE id < 5
----
1 | NULL
2 | a
2 | a
3 | NULL
4 | NULL

except postgres: its FULL JOIN needs an equality
SELECT id, name FROM posts FULL JOIN readers ON tags && likes AND name <> 'a'
----
1 | b
2 | NULL
3 | NULL
4 | NULL
5 | NULL
6 | NULL
NULL | a
NULL | a
NULL | c
NULL | d

SELECT name FROM readers WHERE EXISTS (SELECT 1 FROM posts WHERE tags && likes)
----
a
a
b

SELECT id FROM posts WHERE NOT EXISTS (SELECT 1 FROM readers WHERE tags && likes AND name > 'a')
----
2
3
4
5
6

SELECT id, EXISTS (SELECT 1 FROM readers WHERE tags && likes), (SELECT count(*) FROM readers WHERE tags && likes) FROM posts WHERE id <> 3
----
1 | true | 3
2 | true | 2
4 | false | 0
5 | false | 0
6 | false | 0

SELECT a.id, b.id FROM posts a, posts b WHERE a.tags && b.tags AND a.id <= b.id
----
1 | 1
1 | 2
2 | 2
6 | 6

-- Arrays that the query computes have no row to go back to.
SELECT id, name FROM (SELECT id % 2 AS id, array_agg(id) AS ids FROM posts GROUP BY 1) p
JOIN (SELECT name, likes FROM readers UNION ALL SELECT 'e', ARRAY[6, 4, NULL]) r ON ids && likes
----
0 | a
0 | a
0 | b
0 | e
1 | a
1 | a

-- Nor have the rows that an outer join pads.
SELECT p.id, r.name FROM posts p LEFT JOIN posts q ON q.id = p.id + 1 JOIN readers r ON coalesce(q.tags, ARRAY[7]) && r.likes
----
1 | a
1 | a
3 | c
6 | c
