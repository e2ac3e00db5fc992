parquet orders.parquet 'SELECT 1 AS o_orderkey'
mkdir -p logs/monday
echo '{"id": 1}' | gzip >logs/monday/1.jsonl.gz
printf '%s\n' 'AA,24,\N' 'BA,\N,LHR' >routes.dat
printf 'day;price\n01/01/2026;1,50\n01/02/2026;2,25\n' >prices.csv
