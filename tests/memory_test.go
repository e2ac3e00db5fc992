package tests

import (
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/proctest"
	"github.com/joinbus/joinbus/tests/internal/pressure"
)

// TestMemoryOfProcess holds `joinbus serve` to its --memory, by the kernel's count.
func TestMemoryOfProcess(t *testing.T) {
	skipIfShort(t)
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	dir, duck := t.TempDir(), oracle(t)
	config := pressure.Server{Program: proctest.Binary(t), Dir: filepath.Join(dir, "data"), Nodes: 1, Memory: 16 << 20, Shards: 2}
	server := must(config.Start(t.Context()))(t)
	defer server.Stop()
	join := func(bytes int64) pressure.Question {
		return must(pressure.LargeJoin(bounded(t), server.Engine(), duck, bytes))(t)
	}

	t.Run("TenTimesMemory", func(t *testing.T) {
		cost := must(join(10*config.Memory).Ask(bounded(t), server, 1))(t)
		check(t, config.Within(cost.Peak))
		if cost.Spilled < 10*config.Memory {
			t.Errorf("the two sides spilled only %d bytes", cost.Spilled)
		}
	})

	t.Run("ManyClients", func(t *testing.T) {
		questions := []pressure.Question{join(config.Memory / 1024), join(config.Memory / 64), join(config.Memory / 32), join(config.Memory / 4)}
		var right int64
		for _, period := range must(pressure.Soak(bounded(t), server, questions, 200, time.Second))(t) {
			check(t, config.Within(period.Peak))
			right += period.Right
		}
		if right == 0 {
			t.Error("no query was answered")
		}
	})
}
