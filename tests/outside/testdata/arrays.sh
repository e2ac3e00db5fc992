echo '{"id": 1, "total": 30, "items": [{"sku": 1234}, {"sku": 7}]} {"id": 2, "total": 5, "items": [{"sku": 7}]}' >orders.json
printf 'sku,name\n1234,bolt\n' >products.csv
joinbus load orders orders.json --key id
joinbus load products products.csv
