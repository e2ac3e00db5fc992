shop_tables
mkdir orders
joinbus sql 'SELECT * FROM orders' --output orders/1.parquet
