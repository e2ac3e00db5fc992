package joinbus

import (
	"context"
	"io"
)

// Backup writes every table as it is at one moment, while queries and writes go
// on. What w got is a backup only if Backup returns no error.
func (c *Client) Backup(ctx context.Context, w io.Writer) (Stats, error) {
	return c.requests.Backup(ctx, w)
}

// RestoreOptions steer [Client.Restore].
type RestoreOptions struct {
	// Replace lets the backup's tables and indexes take the place of those with the same names.
	Replace bool
}

// Restore makes the tables of a backup, on a cluster of any number of nodes and
// shards. They appear all at once; a restore that fails changes nothing, unless
// its error says that only a standing join could not start.
func (c *Client) Restore(ctx context.Context, backup io.Reader, options RestoreOptions) (Stats, error) {
	return c.requests.Restore(ctx, backup, options.Replace)
}
