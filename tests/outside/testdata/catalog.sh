shop_tables
parquet ../lake/sales/1.parquet 'SELECT 1 AS id'
