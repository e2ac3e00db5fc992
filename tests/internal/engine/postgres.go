package engine

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Postgres is a session that sees only temporary tables of its own. The
// database must have the C locale, so that text compares by bytes.
type Postgres struct{ conn *pgx.Conn }

// OpenPostgres connects to a server.
func OpenPostgres(ctx context.Context, url string) (*Postgres, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "SET search_path = pg_temp; SET TimeZone = 'UTC'; SET jit = off"); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return &Postgres{conn}, nil
}

func (p *Postgres) Name() string { return "postgres" }

func (p *Postgres) Close() error { return p.conn.Close(context.Background()) }

func (p *Postgres) Reset(ctx context.Context) error {
	_, err := p.conn.Exec(ctx, "DISCARD TEMP")
	return err
}

func (p *Postgres) Load(ctx context.Context, load *script.Load) error {
	before, after := loadSQL(load)
	if _, err := p.conn.Exec(ctx, before); err != nil {
		return err
	}
	if _, err := p.conn.PgConn().CopyFrom(ctx, bytes.NewReader(load.Data()), "COPY incoming FROM STDIN (FORMAT csv, HEADER)"); err != nil {
		return err
	}
	_, err := p.conn.Exec(ctx, after)
	return err
}

func (p *Postgres) Query(ctx context.Context, sql string, settings script.Settings) (*answer.Table, error) {
	start := time.Now()
	rows, err := p.conn.Query(ctx, sql, append([]any{pgx.QueryExecModeSimpleProtocol}, params(settings)...)...)
	if err != nil {
		return nil, err
	}
	var columns []string
	for _, field := range rows.FieldDescriptions() {
		columns = append(columns, field.Name)
	}
	all, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	return answer.New(start, columns, all, fromPostgres), err
}

func fromPostgres(value any) any {
	switch v := value.(type) {
	case pgtype.Numeric:
		text, _ := v.MarshalJSON() // it has no way to fail
		return answer.Decimal(text)
	case pgtype.Interval:
		return answer.Interval{Months: int(v.Months), Days: int(v.Days), Time: time.Duration(v.Microseconds) * time.Microsecond}
	case pgtype.Time:
		return time.Duration(v.Microseconds) * time.Microsecond
	default:
		return value
	}
}
