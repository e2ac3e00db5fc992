package bus

import "testing"

func TestWithoutSecrets(t *testing.T) {
	for url, want := range map[string]string{
		"host:1":                          "nats://host:1",
		"token@host:1":                    "nats://host:1",
		"u:p://w@host:1":                  "nats://host:1",
		"tls://u:1/2,3@host:1":            "tls://host:1",
		"tls://a:1,tls://b:2":             "tls://a:1,tls://b:2",
		"tls://u:p@ss@a:1,nats://u:p@b:2": "tls://b:2",
	} {
		if got := WithoutSecrets(url); got != want {
			t.Errorf("%s: got %s", url, got)
		}
	}
}
