package source_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus/internal/node"
)

var seeds = flag.Int("seeds", 4, "how many seeds the random tests try")

func seedCount() int {
	if testing.Short() {
		return 1
	}
	return *seeds
}

// settings gives each seed another size of block and of cache.
func settings(seed int) node.Config {
	return node.Config{BlockRows: []int{64, 16, 0}[seed%3], StreamCache: []int64{0, 40 << 10}[seed%2]}
}

type stored struct {
	subject string
	value   string // as JSON; empty if the field is absent
}

// randomValue is mostly an integer, so that the column's type keeps changing with what is left.
func randomValue(random *rand.Rand) string {
	switch random.IntN(60) {
	case 0:
		return "0.5"
	case 1:
		return `"x"`
	case 2:
		return ""
	default:
		return strconv.Itoa(random.IntN(100))
	}
}

func (s stored) payload() []byte {
	if s.value == "" {
		return []byte(`{}`)
	}
	return []byte(`{"v":` + s.value + `}`)
}

// expected returns the rows of seq, subject and v that pass a test.
func expected(model map[uint64]stored, passes func(uint64, stored) bool) string {
	kinds := map[string]bool{}
	var seqs []uint64
	for seq, s := range model {
		if passes(seq, s) {
			seqs, kinds[s.value] = append(seqs, seq), true
		}
	}
	slices.Sort(seqs)
	rows := make([]string, len(seqs))
	for i, seq := range seqs {
		value := strings.Trim(model[seq].value, `"`)
		if kinds["0.5"] && !kinds[`"x"`] && value != "" && value != "0.5" {
			value += ".0"
		}
		rows[i] = fmt.Sprintf("%d,%s,%s", seq, model[seq].subject, value)
	}
	return strings.Join(rows, ";")
}

func TestRandomChangesBetweenQueries(t *testing.T) {
	heavy(t)
	for seed := range seedCount() {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			b, ctx, random := start(t, settings(seed)), t.Context(), rand.New(rand.NewPCG(uint64(seed), 8))
			streamConfig, bucketConfig := jetstream.StreamConfig{Name: "s"}, jetstream.KeyValueConfig{Bucket: "k", History: uint8(1 + seed/2%2*2)}
			stream, kv := b.stream(streamConfig), b.bucket(bucketConfig)
			messages, entries, last := map[uint64]stored{}, map[uint64]stored{}, uint64(0)
			for range 120 {
				subject, key, seq := fmt.Sprint("s.", random.IntN(4)), fmt.Sprint("k", random.IntN(60)), random.Uint64N(last+1)+1
				forget := func(model map[uint64]stored, subject string) {
					maps.DeleteFunc(model, func(_ uint64, s stored) bool { return s.subject == subject })
				}
				switch action := random.IntN(40); {
				case action < 14:
					for range 1 + random.IntN(25) {
						s := stored{fmt.Sprint("s.", random.IntN(4)), randomValue(random)}
						last = must(b.js.Publish(ctx, s.subject, s.payload())).Sequence
						messages[last] = s
					}
				case action < 20:
					if _, found := messages[seq]; found {
						b.check(stream.DeleteMsg(ctx, seq))
						delete(messages, seq)
					}
				case action < 22:
					b.check(stream.Purge(ctx, jetstream.WithPurgeSubject(subject)))
					forget(messages, subject)
				case action < 24 && seq > 1:
					b.check(stream.Purge(ctx, jetstream.WithPurgeSequence(seq)))
					maps.DeleteFunc(messages, func(other uint64, _ stored) bool { return other < seq })
				case action < 33:
					for range 1 + random.IntN(20) {
						s := stored{fmt.Sprint("k", random.IntN(60)), randomValue(random)}
						forget(entries, s.subject)
						entries[must(kv.Put(ctx, s.subject, s.payload()))] = s
					}
				case action < 39:
					b.check([]func() error{
						func() error { return kv.Delete(ctx, key) },
						func() error { return kv.Purge(ctx, key) },
						func() error {
							return must(b.js.Stream(ctx, "KV_k")).Purge(ctx, jetstream.WithPurgeSubject("$KV.k."+key))
						},
					}[action%3]())
					forget(entries, key)
				default:
					b.check(b.js.DeleteStream(ctx, "s"))
					b.check(b.js.DeleteKeyValue(ctx, "k"))
					// Files that are deleted twice in a moment can come back.
					streamConfig.Storage, bucketConfig.Storage = jetstream.MemoryStorage, jetstream.MemoryStorage
					stream, kv = b.stream(streamConfig), b.bucket(bucketConfig)
					messages, entries, last = map[uint64]stored{}, map[uint64]stored{}, 0
				}
				compare := func(query string, model map[uint64]stored, passes func(uint64, stored) bool) {
					// With no value among the rows, the column may not exist.
					if want := expected(model, passes); strings.Count(want+";", ",;") <= strings.Count(want, ";") {
						b.want(query+" ORDER BY 1", want)
					}
				}
				all := func(uint64, stored) bool { return true }
				const ofStream, ofBucket = "SELECT _seq, _subject, v FROM stream.s", "SELECT _revision, _key, v FROM kv.k"
				switch random.IntN(4) {
				case 0:
					compare(ofStream+" WHERE _subject = '"+subject+"'", messages, func(_ uint64, s stored) bool { return s.subject == subject })
					compare(ofBucket+" WHERE _key LIKE 'k1%'", entries, func(_ uint64, s stored) bool { return strings.HasPrefix(s.subject, "k1") })
				case 1:
					compare(fmt.Sprintf("%s WHERE _seq BETWEEN %d AND %d", ofStream, seq, seq+40), messages, func(at uint64, _ stored) bool { return at >= seq && at <= seq+40 })
				default:
					compare(ofStream, messages, all)
					compare(ofBucket, entries, all)
				}
				if t.Failed() {
					return
				}
			}
		})
	}
}

// Writers overwrite every key over and over, and publish and delete, while several queries run.
func TestRandomChangesDuringQueries(t *testing.T) {
	t.Parallel()
	const keys = 300
	for seed := range seedCount() {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			b, ctx, random := start(t, settings(seed)), t.Context(), rand.New(rand.NewPCG(uint64(seed), 9))
			stream, kv := b.stream(jetstream.StreamConfig{Name: "s"}), b.bucket(jetstream.KeyValueConfig{Bucket: "k", History: uint8(1 + seed/2%2)})
			b.fill(keys, func(i int) (string, string) { return fmt.Sprint("$KV.k.", i), `{"v":0}` })
			b.publish("s.kept", `{"v":1}`)
			var (
				workers          sync.WaitGroup
				kept, overwrites atomic.Int64 // that have been acknowledged
			)
			kept.Store(1)
			// Each query allows some writes, so that the stream does not outgrow a slow machine.
			writing, allowed := make(chan struct{}), make(chan struct{}, 20)
			go func() {
				defer close(writing)
				for range allowed {
					must(kv.PutString(ctx, strconv.Itoa(1+random.IntN(keys)), fmt.Sprintf(`{"v":%d}`, overwrites.Load()+1)))
					overwrites.Add(1)
					b.publish("s.kept", fmt.Sprintf(`{"v":%d}`, kept.Load()+1))
					kept.Add(1)
					switch doomed := must(b.js.Publish(ctx, "s.doomed", []byte(`{"v":0}`))); random.IntN(20) {
					case 0:
						b.check(stream.Purge(ctx, jetstream.WithPurgeSubject("s.doomed")))
					case 1, 2:
						b.check(stream.DeleteMsg(ctx, doomed.Sequence))
					}
				}
			}()
			for range 2 {
				workers.Go(func() {
					for range 6 {
						var count, distinct, top int64
						ask := func(query string) {
							for range cap(allowed) {
								allowed <- struct{}{}
							}
							got, _, err := b.query(query)
							if _, scanErr := fmt.Sscanf(got, "a,b,c;%d,%d,%d", &count, &distinct, &top); err != nil || scanErr != nil {
								t.Errorf("%s: got %s, %v", query, got, err)
							}
						}
						least := overwrites.Load()
						ask("SELECT count(*) a, count(DISTINCT _key) b, max(v) c FROM kv.k")
						if count != keys || distinct != keys || top < least {
							t.Errorf("%d rows of %d keys, up to overwrite %d of at least %d", count, distinct, top, least)
						}
						least = kept.Load()
						ask("SELECT count(*) a, count(DISTINCT x.v) b, max(y.v) c FROM stream.s x FULL JOIN stream.s y ON x.v = y.v AND x.v > 0 WHERE coalesce(x.v, y.v) > 0")
						if count != top || distinct != top || top < least {
							t.Errorf("%d rows of %d values, up to message %d of at least %d", count, distinct, top, least)
						}
					}
				})
			}
			workers.Wait()
			close(allowed)
			<-writing
			b.want("SELECT count(*) FROM stream.s", fmt.Sprint(must(stream.Info(ctx)).State.Msgs))
		})
	}
}
