package node

import (
	"cmp"

	"github.com/joinbus/joinbus/internal/source"
)

// The shares of a node's memory that decoded messages take unless a size is set, and that those of one block may.
const cacheShare, pieceShare = 8, 32

// openSources connects to the account in which the users keep their streams and buckets.
func (n *node) openSources() error {
	tap := &source.Tap{}
	conn, err := n.cluster.network.ConnectBulk(n.index, append(n.cluster.connectOptions(n.index), tap.Option)...)
	if err != nil {
		return err
	}
	if n.streams, err = n.cluster.jetStream(conn); err != nil {
		conn.Close()
		return err
	}
	config := &n.cluster.config
	n.sources = source.NewReader(n.streams, tap, source.Config{
		Window: uint64(config.BlockRows), CacheBytes: cmp.Or(config.StreamCache, config.Memory/cacheShare),
		PieceBytes: min(max(config.Memory/pieceShare, 1), 32<<20), BucketBytes: config.Memory / 2,
	})
	return nil
}
