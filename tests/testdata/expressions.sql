-- Operators and functions, over stored columns so that they are not folded while planning.

load samples (n integer, big bigint, price decimal(8,3), x double precision, word text, day date, moment timestamp, flag boolean)
n,big,price,x,word,day,moment,flag
7,9000000000,12.345,2.5,Harbour light,2028-02-29,2028-02-29 13:45:30.5,true
-7,-3,-0.5,-0.125,"  né 50%_ ",1969-12-31,1969-12-31 23:59:59,false

INSERT INTO samples (n) VALUES (NULL)

SELECT n / 2, n % 3, -n, n * big, n + price, price * price, x / 4, abs(n), sign(price) FROM samples
----
-3 | -1 | 7 | 21 | -7.5 | 0.25 | -0.03125 | 7 | -1
3 | 1 | -7 | 63000000000 | 19.345 | 152.399025 | 0.625 | 7 | 1
NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT round(price), round(price, 2), trunc(price, 1), ceil(price), floor(x), price % 2, price / 4 FROM samples
----
-1 | -0.5 | -0.5 | 0 | -1 | -0.5 | -0.125
12 | 12.35 | 12.3 | 13 | 2 | 0.345 | 3.08625
NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT sqrt(abs(x)), power(x, 2), exp(x), ln(abs(x)), log(abs(x)), mod(n, 4) FROM samples
----
0.3535533905932738 | 0.015625 | 0.8824969025845955 | -2.0794415416798357 | -0.9030899869919435 | -3
1.5811388300841898 | 6.25 | 12.182493960703473 | 0.9162907318741551 | 0.3979400086720376 | 3
NULL | NULL | NULL | NULL | NULL | NULL

SELECT CAST(price AS integer), CAST(x AS integer), CAST(x AS decimal(5,2)), CAST(n AS boolean), CAST(flag AS integer) FROM samples
----
-1 | 0 | -0.13 | true | 0
12 | 2 | 2.5 | true | 1
NULL | NULL | NULL | NULL | NULL

SELECT CAST(price AS text), CAST(x AS text), CAST(day AS text), CAST(moment AS text), CAST(flag AS text), CAST(n::text || '0' AS bigint) FROM samples
----
-0.500 | -0.125 | 1969-12-31 | 1969-12-31 23:59:59 | false | -70
12.345 | 2.5 | 2028-02-29 | 2028-02-29 13:45:30.5 | true | 70
NULL | NULL | NULL | NULL | NULL | NULL

SELECT flag AND NULL, flag OR NULL, NOT flag, flag IS NOT TRUE, n IN (7, NULL), n NOT BETWEEN 0 AND 9, n IS DISTINCT FROM 7 FROM samples
----
NULL | NULL | NULL | true | NULL | NULL | true
NULL | true | false | false | true | false | false
false | NULL | true | true | NULL | true | true

SELECT CASE WHEN n > 0 THEN 'up' WHEN n < 0 THEN 'down' END, CASE n WHEN 7 THEN price ELSE 1 END,
  coalesce(n, 0), nullif(n, 7), greatest(n, big), least(n, 0) FROM samples
----
NULL | 1 | 0 | NULL | NULL | 0
down | 1 | -7 | -7 | -3 | -7
up | 12.345 | 7 | NULL | 9000000000 | 0

-- A branch that is not taken cannot fail.
SELECT CASE WHEN n = 7 THEN 0 ELSE 28 / (n - 7) END FROM samples
----
-2
0
NULL

SELECT length(word), upper(left(word, 3)), lower(word), trim(word), ltrim(word), rtrim(word, 'thg '), reverse(word) FROM samples
----
10 | "  N" | "  né 50%_ " | né 50%_ | "né 50%_ " | "  né 50%_" | " _%05 én  "
13 | HAR | harbour light | Harbour light | Harbour light | Harbour li | thgil ruobraH
NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT substring(word FROM 3 FOR 2), substr(word, 9), right(word, -9), position('r' IN word), strpos(word, '5'),
  replace(word, 'r', 'rr'), split_part(word, ' ', 2) FROM samples
----
NULL | NULL | NULL | NULL | NULL | NULL | NULL
né | "_ " | " " | 0 | 6 | "  né 50%_ " | ""
rb | light | ight | 3 | 0 | Harrbourr light | light

SELECT word || '!', concat(word, n), concat_ws('/', n, flag IS NULL, big) = '', lpad(n::text, 4, '0'), rpad(word, 3, '.'), repeat('ab', n), starts_with(word, 'Har') FROM samples
----
"  né 50%_ !" | "  né 50%_ -7" | false | 00-7 | "  n" | "" | false
Harbour light! | Harbour light7 | false | 0007 | Har | ababababababab | true
NULL | "" | false | NULL | NULL | NULL | NULL

SELECT word LIKE 'Har%', word LIKE '__n_ %', word NOT LIKE '%o%i%', word ILIKE '%LIGHT', word LIKE '%!%!_%' ESCAPE '!' FROM samples
----
NULL | NULL | NULL | NULL | NULL
false | true | true | false | true
true | false | false | true | false

except duckdb: its LIKE has no default escape, and its ~ must match the whole text
SELECT word LIKE '%\%\_ ', word ~ '[0-9]+', regexp_replace(word, '[aeiou]', '*', 'g') FROM samples
----
NULL | NULL | NULL
false | false | H*rb**r l*ght
true | true | "  né 50%_ "

SELECT day + 1, day - n, day - DATE '2000-01-01', day + INTERVAL '1 year', moment - INTERVAL '1 month 2 hours' FROM samples
----
1970-01-01 | 1970-01-07 | -10958 | 1970-12-31 | 1969-11-30 21:59:59
2028-03-01 | 2028-02-22 | 10286 | 2029-02-28 | 2028-01-29 11:45:30.5
NULL | NULL | NULL | NULL | NULL

SELECT extract(year FROM day), extract(quarter FROM day), extract(month FROM day), extract(dow FROM day),
  extract(doy FROM day), extract(week FROM day), extract(hour FROM moment), extract(epoch FROM moment) FROM samples
----
1969 | 4 | 12 | 3 | 365 | 1 | 23 | -1
2028 | 1 | 2 | 2 | 60 | 9 | 13 | 1835444730.5
NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT date_trunc('month', moment), date_trunc('week', moment), date_trunc('hour', moment), date_part('minute', moment),
  CAST(moment AS date), CAST(moment AS time), make_date(2030, abs(n), 31) FROM samples
----
1969-12-01 | 1969-12-29 | 1969-12-31 23:00:00 | 59 | 1969-12-31 | 23h59m59s | 2030-07-31
2028-02-01 | 2028-02-28 | 2028-02-29 13:00:00 | 45 | 2028-02-29 | 13h45m30.5s | 2030-07-31
NULL | NULL | NULL | NULL | NULL | NULL | NULL

SELECT moment - TIMESTAMP '1969-12-01 12:00', n * INTERVAL '90 minutes', moment > day FROM samples
----
0 months 21274 days 1h45m30.5s | 0 months 0 days 10h30m0s | true
0 months 30 days 11h59m59s | 0 months 0 days -10h30m0s | true
NULL | NULL | NULL

except duckdb: it has no to_char
SELECT to_char(moment, 'YYYY-MM-DD HH24:MI'), initcap(left(word, 3) || ' bay') FROM samples
----
1969-12-31 23:59 | "  N Bay"
2028-02-29 13:45 | Har Bay
NULL | NULL

SELECT n + 2147483647 FROM samples
---- error data: out of range

SELECT big * big FROM samples
---- error data: out of range

SELECT CAST(big AS integer) FROM samples
---- error data: out of range

SELECT CAST(price AS decimal(3,2)) FROM samples
---- error data

SELECT 1 / (n - 7) FROM samples
---- error data: division by zero

SELECT n % (n - 7) FROM samples
---- error data: division by zero

SELECT price / (n - 7) FROM samples
---- error data: division by zero

SELECT x / (n - 7) FROM samples
---- error data: division by zero

SELECT CAST(word AS integer) FROM samples
---- error data

except duckdb: it gives NaN
SELECT sqrt(x) FROM samples
---- error data

-- A failure on one node fails the query, even inside a join.
SELECT count(*) FROM generate_series(1, 20000) g(m) JOIN samples ON 1000 / (m - 15000) = n
---- error data: division by zero
