package contender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/joinbus/joinbus/tests/internal/answer"
)

// Trino is a cluster that reads Parquet through the Hive connector.
type Trino struct {
	nodes   []*process
	urls    []string // the coordinator's first
	scratch string
}

func (t *Trino) PIDs() (pids []int) {
	for _, p := range t.nodes {
		pids = append(pids, p.pid)
	}
	return pids
}

func (t *Trino) Stop() {
	var stopping sync.WaitGroup
	for _, p := range t.nodes {
		stopping.Go(p.Stop)
	}
	stopping.Wait()
}

func (t *Trino) Query(ctx context.Context, sql string) (*answer.Table, Traffic, error) {
	table, id, err := t.run(ctx, forPeers(sql))
	if err != nil {
		return nil, Traffic{}, err
	}
	var info struct {
		FinalQueryInfo bool
		QueryStats     struct{ InternalNetworkInputDataSize string }
	}
	// The workers' last figures arrive a moment after the last row.
	for try := 0; try < 25 && !info.FinalQueryInfo; try++ {
		time.Sleep(time.Duration(try) * 20 * time.Millisecond)
		if err := request(ctx, http.MethodGet, t.urls[0]+"/v1/query/"+id, "", &info); err != nil {
			return nil, Traffic{}, err
		}
	}
	bytes, err := humanize.ParseBytes(info.QueryStats.InternalNetworkInputDataSize)
	return table, Traffic{Bytes: int64(bytes)}, err
}

// run follows Trino's client protocol, in which each page of a result names the next.
func (t *Trino) run(ctx context.Context, sql string) (table *answer.Table, id string, err error) {
	var (
		columns []column
		rows    [][]any
	)
	start := time.Now()
	for method, url := http.MethodPost, t.urls[0]+"/v1/statement"; url != ""; method, sql = http.MethodGet, "" {
		var page struct {
			ID, NextURI string
			Columns     []column
			Data        [][]any
			Error       *struct{ Message string }
		}
		if err := request(ctx, method, url, sql, &page); err != nil {
			return nil, "", err
		}
		if page.Error != nil {
			return nil, "", errors.New(page.Error.Message)
		}
		if page.Columns != nil {
			columns = page.Columns
		}
		id, url, rows = page.ID, page.NextURI, append(rows, page.Data...)
	}
	return tableOf(start, columns, rows), id, nil
}

func request(ctx context.Context, method, url, body string, reply any) error {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"X-Trino-User": {"bench"}, "X-Trino-Catalog": {"hive"}, "X-Trino-Schema": {"bench"}, "X-Trino-Time-Zone": {"UTC"}}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		decoder := json.NewDecoder(response.Body)
		decoder.UseNumber()
		return decoder.Decode(reply)
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout: // the protocol says to try again
		time.Sleep(100 * time.Millisecond)
		return request(ctx, method, url, body, reply)
	default:
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
}
