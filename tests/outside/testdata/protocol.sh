shop_tables
parquet ../lake/events/1.parquet 'SELECT 1 AS id'
