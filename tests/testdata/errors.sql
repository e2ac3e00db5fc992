-- Statements that are wrong, or that joinbus does not run.

load pens (id integer, ink text)
id,ink
1,red

SELECT * FROM pens WHERE
---- error syntax

SELECT * FROM pencils
---- error not_found: pencils

SELECT inc FROM pens
---- error not_found: inc

SELECT id FROM pens a, pens b
---- error invalid: ambiguous

SELECT pens.id FROM pens p
---- error not_found: pens

SELECT * FROM pens a JOIN pens b USING (nib)
---- error not_found: nib

SELECT ink, count(*) FROM pens GROUP BY id
---- error invalid: ink

SELECT id FROM pens WHERE count(*) > 1
---- error invalid: aggregate

SELECT id FROM pens WHERE rank() OVER () = 1
---- error invalid: window

SELECT id, ink FROM pens UNION SELECT id FROM pens
---- error invalid: columns

SELECT id FROM pens WHERE id IN (SELECT id, ink FROM pens)
---- error invalid: column

SELECT id FROM pens ORDER BY 2
---- error invalid: 2

SELECT * FROM pens a JOIN pens b ON a.id = b.ink
---- error invalid: text

SELECT id FROM pens LIMIT -1
---- error invalid: LIMIT

SELECT sharpen(id) FROM pens
---- error unsupported: sharpen

SELECT id FROM pens WHERE id = $1
---- error invalid: $1

INSERT INTO pens VALUES (1, 'red', 2)
---- error invalid

except duckdb postgres: they run these

SELECT id FROM pens FOR UPDATE
---- error unsupported: FOR UPDATE

WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r
---- error unsupported: RECURSIVE

CREATE VIEW inks AS SELECT ink FROM pens
---- error unsupported: VIEW
