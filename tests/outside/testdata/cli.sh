parquet orders.parquet 'SELECT 1 AS o_orderkey'
parquet b.parquet 'SELECT 1 AS id'
parquet ../lake/clicks/1.parquet 'SELECT 1 AS id'
echo '{"id": 1}' | gzip >events.jsonl.gz
printf 'id,name\n1,one\n' >a.csv
echo 'SELECT count(*) FROM orders;' >report.sql
