// Package pgstore keeps a catalog in two tables of a PostgreSQL database.
package pgstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// IF NOT EXISTS fails when two nodes race, so they take turns under a lock whose number spells the product's name.
const createTables = `
	SELECT pg_advisory_xact_lock(x'6a6f696e627573'::bigint);
	CREATE TABLE IF NOT EXISTS joinbus_head (
		only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
		revision bigint NOT NULL,
		value bytea);
	CREATE TABLE IF NOT EXISTS joinbus_objects (name text PRIMARY KEY, value bytea NOT NULL);
	INSERT INTO joinbus_head (revision) VALUES (0) ON CONFLICT DO NOTHING`

// Store is a catalog.Store.
type Store struct{ pool *pgxpool.Pool }

// Open connects to a postgres:// URL, and creates the tables if they are missing.
func Open(ctx context.Context, url string) (*Store, error) {
	pool, err := pgxpool.New(ctx, url)
	if err != nil { // its text may quote part of the password
		return nil, errors.New("the catalog's URL is not postgres://[USER:PASSWORD@]HOST[:PORT]/DATABASE with valid options; write signs in a password as %XX")
	}
	if _, err := pool.Exec(ctx, createTables); err != nil {
		pool.Close()
		return nil, fmt.Errorf("open the catalog in PostgreSQL: %w", err)
	}
	return &Store{pool: pool}, nil
}

// Close closes the connections.
func (s *Store) Close() { s.pool.Close() }

// Head implements catalog.Store.
func (s *Store) Head(ctx context.Context) (value []byte, revision uint64, err error) {
	err = s.pool.QueryRow(ctx, `SELECT value, revision FROM joinbus_head`).Scan(&value, &revision)
	return value, revision, err
}

// Swap implements catalog.Store.
func (s *Store) Swap(ctx context.Context, value []byte, revision uint64) (bool, error) {
	tag, err := s.pool.Exec(ctx, `UPDATE joinbus_head SET value = $1, revision = revision + 1 WHERE revision = $2`, value, revision)
	return tag.RowsAffected() == 1, err
}

// Put implements catalog.Store.
func (s *Store) Put(ctx context.Context, name string, value []byte) error {
	_, err := s.pool.Exec(ctx, `INSERT INTO joinbus_objects VALUES ($1, $2)`, name, value)
	return err
}

// Get implements catalog.Store.
func (s *Store) Get(ctx context.Context, name string) (value []byte, err error) {
	err = s.pool.QueryRow(ctx, `SELECT value FROM joinbus_objects WHERE name = $1`, name).Scan(&value)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// Delete implements catalog.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM joinbus_objects WHERE name = $1`, name)
	return err
}

// List implements catalog.Store.
func (s *Store) List(ctx context.Context) ([]string, error) {
	rows, err := s.pool.Query(ctx, `SELECT name FROM joinbus_objects`)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
