-- Inferred types come from every row, not from the first ones.

except duckdb postgres: these loads leave the types to joinbus

-- The last row changes both types.
load seeds repeat=30000
lot,grams
482,5
00482,0.25

SELECT count(DISTINCT lot), min(grams), count(*) FROM seeds
----
2 | 0.25 | 30001

load calls format=jsonl repeat=30000
{"line":"sales"}
{"line":"help","ticket":"T4"}

SELECT count(*), count(ticket), max(ticket) FROM calls
----
30001 | 1 | T4
