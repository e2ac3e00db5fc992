package subjects

import "testing"

func TestSafeReply(t *testing.T) {
	for reply, want := range map[string]bool{
		"_INBOX.a.b": true, "_R_.x.y": true, "my.own*inbox": true,
		"": false, "a..b": false, "a.*": false, "a.>": false, "a b": false,
		"$JS.API.STREAM.DELETE.X": false, "$KV." + CatalogBucket + ".t": false,
		Query: false, Exchange("a", "b", "c"): false, ExchangeDelivery("a", "b"): false,
	} {
		if got := SafeReply(reply); got != want {
			t.Errorf("SafeReply(%q) = %v, want %v", reply, got, want)
		}
	}
}

func TestParseExchange(t *testing.T) {
	if context, from, ok := ParseExchange(Exchange("to", "q1", "me")); !ok || context != "q1" || from != "me" {
		t.Errorf("got %q, %q, %v", context, from, ok)
	}
	for _, subject := range []string{Query, exchangePrefix + "to", exchangePrefix + "to.q1", Exchange("a", "b", "c.d")} {
		if _, _, ok := ParseExchange(subject); ok {
			t.Errorf("%q parsed", subject)
		}
	}
}

func TestANameStaysOneToken(t *testing.T) {
	for _, name := range []string{"ann", "a.b@c.d", "CN=ann, O=x", "*", ">", "a%2Eb", "é +"} {
		subject := From(name, Query)
		if got, ok := Sender(subject); !ok || got != name || !SafeReply("x."+subject) {
			t.Errorf("%q became %s and then %q", name, subject, got)
		}
	}
	if name, ok := Sender(Query); ok {
		t.Errorf("%s came from %q", Query, name)
	}
}
