package node

import (
	"cmp"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/bus"
	"github.com/joinbus/joinbus/internal/source"
)

// The shares of a node's memory that decoded messages take unless a size is set, and that those of one block may.
const cacheShare, pieceShare = 8, 32

// openSources connects to the account in which the users keep their streams and buckets.
func (n *node) openSources() error {
	conn, err := n.cluster.connect(n.index, bus.ClientAccount)
	if err != nil {
		return err
	}
	if n.streams, err = jetstream.New(conn); err != nil {
		conn.Close()
		return err
	}
	config := &n.cluster.config
	n.sources = source.NewReader(n.streams, source.Config{
		Window: uint64(config.BlockRows), CacheBytes: cmp.Or(config.StreamCache, config.Memory/cacheShare),
		PieceBytes: min(config.Memory/pieceShare, 32<<20),
	})
	return nil
}
