package clustertest

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/proctest"
	"github.com/joinbus/joinbus/subjects"
)

func runServer(t *testing.T, options *server.Options) *server.Server {
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(s.Shutdown)
	return s
}

func port(address string) int { return must(net.ResolveTCPAddr("tcp", address)).Port }

// TestOnTheOperatorsCluster has the nodes connect to a leaf without JetStream, and keep their buckets in the domain of a hub of three.
func TestOnTheOperatorsCluster(t *testing.T) {
	parallel(t)
	var routes, leaves []string
	for range 3 {
		routes, leaves = append(routes, "nats://"+proctest.FreeAddress(t)), append(leaves, "nats://"+proctest.FreeAddress(t))
	}
	urls := func(list []string) []*url.URL { return server.RoutesFromStr(strings.Join(list, ",")) }
	var hub []*server.Server
	for i := range routes {
		hub = append(hub, runServer(t, &server.Options{
			ServerName: fmt.Sprint("hub", i), JetStream: true, JetStreamDomain: "hub", StoreDir: t.TempDir(), Routes: urls(routes),
			Cluster:  server.ClusterOpts{Name: "hub", Host: "127.0.0.1", Port: port(urls(routes)[i].Host)},
			LeafNode: server.LeafNodeOpts{Host: "127.0.0.1", Port: port(urls(leaves)[i].Host)},
		}))
	}
	leaf := runServer(t, &server.Options{LeafNode: server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{{URLs: urls(leaves[:1])}}}})
	js := must(jetstream.NewWithDomain(connect(t, leaf.ClientURL()), "hub"))
	proctest.Eventually(t, func() error {
		_, err := js.AccountInfo(t.Context())
		return err
	})

	c := proctest.Start(t, proctest.Options{Nodes: 3, NATS: leaf.ClientURL(), Args: append([]string{"--js-domain", "hub"}, small...)})
	fill(t, leaf.ClientURL())
	awaitReplicas(t, leaf.ClientURL(), 3)
	checkJoin(t, leaf.ClientURL())
	proctest.Eventually(t, func() error {
		stream, err := js.Stream(t.Context(), "KV_"+subjects.CatalogBucket)
		if err == nil && stream.CachedInfo().Config.Replicas != 3 {
			err = fmt.Errorf("the catalog has %d replicas", stream.CachedInfo().Config.Replicas)
		}
		return err
	})

	namesake := c.Plan()
	namesake.Name = "n1"
	namesake.Start()
	refused(t, namesake.Process, "named n1")
	c.Nodes[0].Pause()
	proctest.StartAll(namesake)
	c.Nodes[0].Resume()
	refused(t, c.Nodes[0].Process, "named n1")

	hub[2].Shutdown() // perhaps with a node's exchange stream
	c.Nodes[1].Kill()
	awaited := client(t, leaf.ClientURL())
	proctest.Eventually(t, func() error { return join(t.Context(), awaited) })
}
