package access_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/subjects"
)

// everywhere runs a test on embedded servers and on the operator's, with the stream Shop and the bucket prices.
func everywhere(t *testing.T, test func(*office, jetstream.JetStream)) {
	t.Parallel()
	stock := func(o *office) {
		js, err := jetstream.New(o.conn("admin"))
		must(o.T, err)
		_, err = js.CreateStream(o.Context(), jetstream.StreamConfig{Name: "Shop", Subjects: []string{"sales.>"}})
		must(o.T, err)
		_, err = js.Publish(o.Context(), "sales.north", []byte(`{"item": "fig"}`))
		must(o.T, err)
		prices, err := js.CreateKeyValue(o.Context(), jetstream.KeyValueConfig{Bucket: "prices"})
		must(o.T, err)
		_, err = prices.PutString(o.Context(), "fig", `{"eur": 3}`)
		must(o.T, err)
		test(o, js)
	}
	t.Run("embedded", func(t *testing.T) { stock(openTeam(t, joinbus.Config{Nodes: 2})) })
	t.Run("operator's", func(t *testing.T) {
		t.Parallel()
		stock(open(t, onOperators(operatorsNATS(t), "ann", "bob")))
	})
}

func TestReadingStreamsAndBuckets(t *testing.T) {
	everywhere(t, func(o *office, js jetstream.JetStream) {
		o.run(`
			bob: SELECT item FROM stream.shop => denied: stream "shop" does not exist, or user "bob" lacks the read privilege on it
			bob: SELECT item FROM stream.shops => denied: stream "shops" does not exist, or user "bob" lacks the read privilege on it
			bob: DESCRIBE kv.prices => denied...
			bob: EXPLAIN SELECT * FROM kv.prices => denied...
			bob: SHOW TABLES =>
			bob: FOLLOW SELECT item FROM stream.shop => denied...
			admin: GRANT READ ON STREAM shop TO bob; GRANT ADMIN ON kv.prices TO ann
			bob: SELECT item FROM stream.shop => fig
			bob: SELECT eur FROM stream.shop JOIN kv.prices p ON item = p._key => denied...
			bob: GRANT READ ON BUCKET prices TO bob => denied...
			ann: GRANT READ ON BUCKET prices TO bob
			bob: SELECT eur FROM stream.shop JOIN kv.prices p ON item = p._key => 3
			bob: SHOW GRANTS => bob|bucket|prices|read; bob|stream|Shop|read
			admin: GRANT READ ON CLUSTER TO ann
			ann: SELECT * FROM kv.joinbus_catalog => not_found...
			ann: SELECT * FROM stream.kv_joinbus_catalog => not_found...`)
		must(o.T, js.DeleteStream(o.Context(), "Shop"))
		o.run(`admin: REVOKE READ ON STREAM shop FROM bob; SHOW GRANTS FOR bob => bob|bucket|prices|read`)
	})
}

func TestWritingStreamsAndBuckets(t *testing.T) {
	everywhere(t, func(o *office, js jetstream.JetStream) {
		bob, err := jetstream.New(o.conn("bob"), jetstream.WithDefaultTimeout(patience))
		must(o.T, err)
		publish := func(subject string, stored bool) {
			o.Helper()
			msg := &nats.Msg{Subject: "joinbus.publish." + subject, Data: []byte(`{"item": "plum", "eur": 5}`), Header: nats.Header{"Nats-Rollup": {"sub"}, "Till": {"7"}}}
			if _, err := bob.PublishMsg(o.Context(), msg); stored && err != nil || !stored && (err == nil || !strings.Contains(err.Error(), "write privilege")) {
				o.Errorf("%s: %v", subject, err)
			}
		}
		o.run("admin: GRANT READ ON STREAM shop TO bob")
		publish("sales.north", false)
		o.run("admin: GRANT WRITE ON stream.shop, kv.prices TO bob")
		publish("sales.north", true)
		publish("$KV.prices.plum", true)
		o.run("bob: SELECT eur FROM kv.prices WHERE _key = 'plum' => 5\nadmin: REVOKE WRITE ON STREAM shop FROM bob")
		publish("sales.north", false)
		shop, err := js.Stream(o.Context(), "Shop")
		must(o.T, err)
		if stored, err := shop.GetMsg(o.Context(), 2); err != nil || stored.Header.Get("Till") != "7" || shop.CachedInfo().State.Msgs != 2 {
			o.Errorf("the stream has %+v, %v", stored, err)
		}

		o.run("admin: GRANT ADMIN ON CLUSTER TO bob")
		o.request("admin", `{"sql": "SELECT 1", "deliver": "report"}`, `"end"`)
		for _, subject := range []string{
			"payments.new", "sales.*", "$KV." + subjects.CatalogBucket + ".head", "$JS.API.STREAM.DELETE.Shop",
			subjects.Results("report"), subjects.Query, subjects.Exchange("node-1", "q", "node-2"),
		} {
			publish(subject, false)
		}
	})
}

// request expects the kind, in quotes, or the body of the first frame that is not a mere sign of life to hold some text.
func (o *office) request(user, body, want string) {
	o.Helper()
	frames := o.subscribe(user, nats.NewInbox())
	must(o.T, o.conn(user).PublishRequest(subjects.Query, frames.Subject, []byte(body)))
	for {
		frame, err := frames.NextMsg(patience)
		must(o.T, err)
		var result struct{ Rows []json.RawMessage }
		must(o.T, json.Unmarshal(frame.Data, &result))
		if kind := frame.Header.Get("Joinbus-Frame"); kind == "rows" && len(result.Rows) == 0 {
			must(o.T, frame.Respond(nil))
			continue
		} else if got := `"` + kind + `" ` + string(frame.Data); !strings.Contains(got, want) {
			o.Errorf("%s: %s gave %s, want %s", user, body, got, want)
		}
		return
	}
}

func (o *office) await(subscription *nats.Subscription, want string) {
	o.Helper()
	msg, err := subscription.NextMsg(patience)
	if must(o.T, err); !strings.Contains(string(msg.Data), want) {
		o.Errorf("%s has %s, want %s", msg.Subject, msg.Data, want)
	}
}

func TestADeliveredResultBelongsToItsMaker(t *testing.T) {
	everywhere(t, func(o *office, _ jetstream.JetStream) {
		const deliver, replay = `{"sql": "SELECT 4242", "deliver": "report"}`, `{"results": "report", "stream": true}`
		anns, bobs := o.subscribe("ann", subjects.Results("report")), o.subscribe("bob", subjects.Results(">"))
		o.request("ann", deliver, "lacks the create privilege")
		o.run("admin: GRANT CREATE ON CLUSTER TO ann")
		o.request("ann", deliver, `"end"`)
		o.await(anns, "4242")
		o.request("ann", replay, "4242")
		o.request("bob", replay, "denied")
		o.request("bob", deliver, "denied")
		o.request("admin", deliver, "exists") // or ann would read what the administrator meant for a name of its own
		if heard := o.heard("bob", bobs); len(heard) > 0 {
			o.Errorf("bob heard %v", heard)
		}

		o.run("bob: GRANT READ ON RESULT report TO bob => denied...\nann: GRANT READ ON RESULT report TO bob")
		must(o.T, o.conn("bob").Publish(subjects.Results("report"), []byte("forged")))
		o.await(bobs, "forged")
		o.request("bob", replay, "4242")
		o.request("bob", deliver, "denied")
		o.run("ann: GRANT WRITE ON RESULT report TO bob")
		o.request("bob", strings.Replace(deliver, "4242", "7", 1), `"end"`)
		o.request("ann", replay, "[[7]]")
		o.run(`
			admin: REVOKE READ ON RESULT report FROM ann => invalid: user "ann" owns result "report"...
			ann: SHOW GRANTS => ann|cluster|-|create; ann|result|report|owner; bob|result|report|read; bob|result|report|write`)
	})
}

func TestAStandingJoinRunsWithItsOwnersGrants(t *testing.T) {
	everywhere(t, func(o *office, js jetstream.JetStream) {
		const create = "CREATE JOIN priced AS SELECT item, eur FROM stream.shop JOIN kv.prices p ON item = p._key"
		sell := func(payload string) {
			_, err := js.Publish(o.Context(), "sales.north", []byte(payload))
			must(o.T, err)
		}
		anns, letters, bobs := o.subscribe("ann", subjects.Results("priced")), o.subscribe("ann", subjects.DeadLetters("priced")), o.subscribe("bob", subjects.Results(">"))
		o.run(`
			admin: GRANT READ ON stream.shop TO ann
			ann: ` + create + ` => denied: user "ann" lacks the create privilege on the cluster
			admin: GRANT CREATE ON CLUSTER TO ann
			ann: ` + create + ` => denied: bucket "prices" does not exist...
			admin: GRANT READ ON kv.prices TO ann
			ann: ` + create + `
			bob: SHOW JOINS =>
			bob: DROP JOIN priced => not_found...`)
		sell(`{"item": "fig"}`)
		o.await(anns, `["fig",3]`)

		o.run("ann: GRANT READ ON RESULT priced TO bob\nbob: DROP JOIN priced => denied...")
		sell(`unreadable`)
		o.await(letters, "Shop")
		sell(`{"item": "fig"}`)
		frame, err := bobs.NextMsg(patience)
		if must(o.T, err); frame.Subject != subjects.Results("priced") || frame.Header.Get("Joinbus-Seq") != "2" {
			o.Errorf("bob's first message is %v on %s", frame.Header, frame.Subject)
		}

		o.run("admin: REVOKE READ ON kv.prices FROM ann")
		for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
			shown, err := o.perform("ann", "SHOW JOINS")
			if slices.Contains(strings.Split(shown, "|"), "failing") && strings.Contains(shown, "lacks the read privilege") {
				break
			} else if err != nil || time.Now().After(deadline) {
				o.Fatalf("the join goes on: %s, %v", shown, err)
			}
		}
		o.run(`
			ann: DROP JOIN priced
			admin: ` + create + `
			bob: SHOW JOINS =>
			admin: SHOW GRANTS FOR bob =>`)
	})
}
