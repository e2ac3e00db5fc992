shop_files
parquet payments.parquet 'SELECT * FROM generate_series(1, 2) g(order_id)'
