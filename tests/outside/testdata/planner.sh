joinbus sql "CREATE TABLE part AS SELECT i AS p_partkey, i % 50 AS p_size, 'brand ' || i % 25 AS p_brand FROM generate_series(1, 1000) g(i);
  CREATE TABLE lineitem AS SELECT i % 1000 AS l_partkey, i AS l_extendedprice FROM generate_series(1, 30000) g(i)"
