# Functions for the pages' own scripts, each of which runs before its page's examples.

# parquet FILE SQL writes a query's result.
parquet() {
  mkdir -p "$(dirname "$1")"
  echo x | joinbus sql -t unused=- --output "$1" "$2"
}

shop_files() {
  printf 'id,customer_id,total\n1,1,10.50\n2,1,20.00\n3,2,7.25\n' >orders.csv
  printf 'id,customer_id,name,region\n1,1,Ada,north\n2,2,Bo,north\n' >customers.csv
}

shop_tables() {
  shop_files
  joinbus load orders orders.csv --key id
  joinbus load customers customers.csv --key id
}
