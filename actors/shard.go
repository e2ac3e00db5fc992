package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/joinbus/joinbus/internal/store"
)

// Files is the part of a store.Store that decides how long block files live.
type Files interface {
	Garbage(ctx context.Context) (map[int][]string, error)
	Remove(blocks []string) error
}

// garbage tells a shard which of its blocks nothing can need again.
type garbage struct {
	shard  int
	blocks []string
}

// shardActor removes its shard's files once no table has them. Scans read them
// without asking, so no query waits on its mailbox.
type shardActor struct{ node *Node }

func (a shardActor) Receive(ctx actor.Context) {
	if message, ok := ctx.Message().(garbage); ok {
		err := a.node.guard(func() error { return a.node.config.Files.Remove(message.blocks) })
		if err != nil {
			a.node.config.Logger.Warn("cannot remove unused blocks", "shard", message.shard, "error", err)
		}
	}
}

func (n *Node) collect() {
	ticker := time.NewTicker(store.CollectEvery)
	defer ticker.Stop()
	for {
		select {
		case <-n.life.Done():
			return
		case <-ticker.C:
		}
		if err := n.guard(n.dealGarbage); err != nil && n.life.Err() == nil {
			n.config.Logger.Warn("cannot look for unused blocks", "error", err)
		}
	}
}

func (n *Node) dealGarbage() error {
	found, err := n.config.Files.Garbage(n.life)
	for shard, blocks := range found {
		n.system.Root.Send(n.root, garbage{shard, blocks})
	}
	return err
}
