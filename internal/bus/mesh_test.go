package bus

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func TestNewMesh(t *testing.T) {
	const secret = "sixteen letters!"
	for _, c := range []struct {
		listen, advertise, peers, secret string
		want                             string // the number of members, or part of the refusal
	}{
		{"127.0.0.1:1", "", "127.0.0.1:1,localhost:2,[::1]:3", "", "3"},
		{"127.0.0.1:1", "", "127.0.0.1:2,127.0.0.1:3,127.0.0.1:3", "", "3"},
		{"127.0.0.1:1", "127.0.0.1:9", "127.0.0.1:9,127.0.0.1:2", "", "2"},
		{"127.0.0.1:1", "", "127.0.0.1:1", "", "alone"},
		{":6222", "", "a.later:6222,b.later:6222,c.later:6222", secret, "3"},
		{":6222", "", "127.0.0.1:6222,127.0.0.1:2", "", "--cluster-secret"},
		{"127.0.0.1:1", "", "127.0.0.1:1,b.later:2", "", "--cluster-secret"},
		{"127.0.0.1:1", "a.later:1", "127.0.0.1:2", "", "--cluster-secret"},
		{":6222", "", "a.later:6222,b.later:6222", "short", "16 characters"},
		{"127.0.0.1:0", "", "127.0.0.1:1", "", "a port"},
		{"127.0.0.1:1", "", "127.0.0.1", "", "HOST:PORT"},
		{"127.0.0.1:1", "", "nats://127.0.0.1:2", "", "HOST:PORT"},
	} {
		got := "alone"
		if mesh, err := NewMesh(c.listen, c.advertise, strings.Split(c.peers, ","), c.secret, ""); err != nil {
			got = err.Error()
		} else if mesh != nil {
			got = fmt.Sprint(len(mesh.peers))
		}
		if got != c.want && (len(c.want) == 1 || !strings.Contains(got, c.want)) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

// parseCard reads a name, and then perhaps a cluster's letter and the words open, growing and founding.
func parseCard(text string) card {
	words := strings.Fields(text)
	c := card{Version: cardVersion, Name: words[0][:1], Server: words[0]}
	for _, word := range words[1:] {
		switch word {
		case "open":
			c.Open = true
		case "growing":
			c.Growing = true
		case "founding":
			c.Open, c.Founders = true, []string{"a", "b", "c"}
		default:
			c.Cluster = word
		}
	}
	return c
}

func TestJudge(t *testing.T) {
	for cards, want := range map[string]string{ // the first card judges, among three expected
		"a":                             "wait for 2 more",
		"a, b":                          "wait for 1 more",
		"b, c, a":                       "found [a b c]",
		"c, a founding":                 "found [a b c]",
		"d, a X open":                   "join",
		"a, b X":                        "wait for 1 more",
		"a, b X, c X":                   "join",
		"a, b X, c Y":                   "wait for peers whose data",
		"a X":                           "wait for 2 more",
		"a X, b X":                      "join",
		"a X, b, c":                     "join",
		"a X, b X, c Y":                 "wait for peers whose data",
		"a Y, b X":                      "wait for peers whose data",
		"a Y, b X, c X":                 "another cluster",
		"a Y, b X open":                 "another cluster",
		"a X growing, b":                "wait for 1 more",
		"a X growing, b, c open":        "join",
		"b, a X growing, c":             "join",
		"a X growing, b Y growing":      "data of its own",
		"a X growing, b X open, c X":    "data of its own",
		"b X, c X, a Y growing":         "join",
		"d X growing, a founding, b, c": "wait for peers that are founding",
		"a1 X, a2 X open, b X open":     "named a",
		"a2, a1":                        "named a",
		"a1, a2, b, c":                  "wait for another process",
	} {
		var all []card
		for text := range strings.SplitSeq(cards, ",") {
			all = append(all, parseCard(text))
		}
		got := "join"
		switch v, err := all[0].judge(all[1:], 3); {
		case err != nil:
			got = err.Error()
		case v.waitFor != "":
			got = "wait for " + v.waitFor
		case v.founders != nil:
			got = fmt.Sprint("found ", v.founders)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", cards, got, want)
		}
	}
}

func TestStray(t *testing.T) {
	up := func(name string) *server.PeerInfo { return &server.PeerInfo{Name: name} }
	down := func(name string, silent time.Duration) *server.PeerInfo {
		return &server.PeerInfo{Name: name, Offline: true, Active: silent}
	}
	roster := Roster{Members: []string{"a", "b"}, Drained: []string{"c"}, Grace: time.Minute}
	for i, c := range []struct {
		followers []*server.PeerInfo
		want      string
	}{
		{[]*server.PeerInfo{up("b"), up("c")}, ""},
		{[]*server.PeerInfo{up("b"), down("c", time.Second)}, "c"},
		{[]*server.PeerInfo{down("b", time.Hour), up("c")}, ""},
		{[]*server.PeerInfo{up("b"), down("new", time.Second)}, ""},
		{[]*server.PeerInfo{up("b"), down("new", time.Hour)}, "new"},
		{[]*server.PeerInfo{up("b"), down("not known", 0)}, "not known"},
		{[]*server.PeerInfo{up("c"), down("not known", 0)}, ""},
	} {
		var routed []string
		for _, peer := range c.followers {
			if !peer.Offline {
				routed = append(routed, peer.Name)
			}
		}
		got := ""
		if peer := roster.stray("a", c.followers, routed); peer != nil {
			got = peer.Name
		}
		if got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
