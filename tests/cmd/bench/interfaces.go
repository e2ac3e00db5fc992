package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/joinbus/joinbus/subjects"
	"github.com/joinbus/joinbus/tests/internal/engine"
)

// statement returns the three ways to run SQL. check gets the first row, if there is one, as CSV.
func (w *workbench) statement(name, sql string, check func(row string) error) feature {
	through := func(run func(context.Context, string) (string, error)) way {
		return func(ctx context.Context) (func() error, error) {
			got, err := run(ctx, sql)
			return func() error { return check(got) }, err
		}
	}
	return feature{name: name, cli: through(w.askCLI), nats: through(w.askNATS), goAPI: through(w.askGo)}
}

func (w *workbench) command(ctx context.Context, args ...string) (string, error) {
	var messages bytes.Buffer
	run := exec.CommandContext(ctx, *program, append(args, "--server", w.cluster.Conn.ConnectedUrl())...)
	run.Stderr = &messages
	output, err := run.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &messages)
	}
	return string(output), nil
}

func belowHeader(csv string) string {
	_, rows, _ := strings.Cut(csv, "\n")
	return strings.TrimSpace(rows)
}

func (w *workbench) askCLI(ctx context.Context, sql string) (string, error) {
	output, err := w.command(ctx, "sql", sql, "--format", "csv")
	return belowHeader(output), err
}

func (w *workbench) askGo(ctx context.Context, sql string) (string, error) {
	rows, err := w.cluster.Client.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	var output strings.Builder
	err = rows.Write(&output, "csv")
	return belowHeader(output.String()), err
}

func (w *workbench) askNATS(ctx context.Context, sql string) (string, error) {
	reply, err := w.cluster.Conn.RequestWithContext(ctx, subjects.Query, []byte(sql))
	if err != nil {
		return "", err
	}
	var body struct{ Rows []json.RawMessage }
	if err := json.Unmarshal(reply.Data, &body); err != nil || reply.Header.Get("Joinbus-Frame") != "end" {
		return "", fmt.Errorf("the reply is %.300s", reply.Data)
	}
	if len(body.Rows) == 0 {
		return "", nil
	}
	return strings.Trim(string(body.Rows[0]), "[]"), nil
}

// receiveFrames streams every order, and checks that the frames are all there, but does not decode them.
func (w *workbench) receiveFrames(ctx context.Context, encoding string) error {
	conn := w.cluster.Conn
	frames, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = frames.Unsubscribe() }()
	err = conn.PublishRequest(subjects.Query, frames.Subject, fmt.Appendf(nil, `{"sql": %q, "encoding": %q, "stream": true}`, everyOrder, encoding))
	for number := 1; err == nil; number++ {
		frame, failure := frames.NextMsgWithContext(ctx)
		switch {
		case failure != nil:
			return failure
		case frame.Header.Get("Joinbus-Frame") == "error" || frame.Header.Get("Joinbus-Seq") != strconv.Itoa(number):
			return fmt.Errorf("frame %d is %v %.300s", number, frame.Header, frame.Data)
		case frame.Header.Get("Joinbus-Frame") == "end":
			return nil
		}
		err = frame.Respond(nil)
	}
	return err
}

func (w *workbench) writeFile(ctx context.Context, path, format string) error {
	rows, err := w.cluster.Client.Query(ctx, everyOrder)
	if err != nil {
		return err
	}
	defer rows.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(rows.Write(file, format), file.Close())
}

func (w *workbench) inDuckDB(sql string) way {
	return func(ctx context.Context) (func() error, error) {
		_, err := w.duck.DB.ExecContext(ctx, sql)
		return nil, err
	}
}

// firstRow returns a row of integers as CSV.
func firstRow(ctx context.Context, duck *engine.DuckDB, sql string) (row string, err error) {
	err = duck.DB.QueryRowContext(ctx, "SELECT concat_ws(',', *COLUMNS(*)) FROM ("+sql+")").Scan(&row)
	return row, err
}

func (w *workbench) agree(ours, theirs string) error {
	got, err := w.askGo(context.Background(), ours)
	if err != nil {
		return err
	}
	want, err := firstRow(context.Background(), w.duck, theirs)
	if err != nil {
		return err
	}
	return same(got, want)
}

func same(got, want string) error {
	if strings.TrimRight(strings.ReplaceAll(got, "null", ""), ",") != want { // concat_ws leaves out a NULL
		return fmt.Errorf("got %s, and DuckDB %s", got, want)
	}
	return nil
}
