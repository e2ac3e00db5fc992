// Package tests checks joinbus as a whole, against DuckDB. README.md says how to run each part.
package tests
