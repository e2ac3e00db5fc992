package bus

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/conf"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/joinbus/joinbus/internal/access"
	"github.com/joinbus/joinbus/internal/fault"
)

// Auth is who may connect to the embedded servers, and their TLS. With the zero value, anyone may.
type Auth struct {
	file  server.Options // as NATS's own parser read it
	users []user
}

// user has either a password, which is empty if a certificate stands for it, or an nkey.
type user struct {
	name, password string
	nkey, admin    bool
}

// AuthConfig is where users come from.
type AuthConfig struct {
	File           string   // in nats-server's syntax
	User, Password string   // one more administrator
	Admins         []string // the administrators in the file, beside any called "admin"
}

// LoadAuth reads and checks the users and the TLS settings.
func LoadAuth(config AuthConfig) (Auth, error) {
	var a Auth
	if config.File != "" {
		if err := a.read(config.File); err != nil {
			return a, fault.New(fault.Invalid, "the auth file %s: %v", config.File, err)
		}
	}
	if config.User != "" {
		a.users = append(a.users, user{name: config.User, password: config.Password, admin: true})
	}
	for _, name := range config.Admins {
		if !slices.ContainsFunc(a.users, func(u user) bool { return u.name == name }) {
			return a, fault.New(fault.Invalid, "--admin names %q, who is not among the users", name)
		}
	}
	for i := range a.users {
		u := &a.users[i]
		u.admin = u.admin || access.Caller(u.name) == access.Administrator || slices.Contains(config.Admins, u.name)
		if err := a.check(*u, a.users[:i]); err != nil {
			return a, fault.New(fault.Invalid, "user %q %v", u.name, err)
		}
	}
	if len(a.users) > 0 && !slices.ContainsFunc(a.users, func(u user) bool { return u.admin }) {
		return a, fault.New(fault.Invalid, "no user could grant anything: call one %q, or name an administrator with --admin", access.Administrator)
	}
	return a, nil
}

func (a *Auth) check(u user, earlier []user) error {
	switch {
	case slices.ContainsFunc(earlier, func(other user) bool { return other.name == u.name }):
		return errors.New("is defined twice")
	case u.password == "" && !u.nkey && !a.file.TLSMap:
		return errors.New("has no password, so anyone could use the name; give it one, or use verify_and_map")
	}
	return nil
}

func (a *Auth) read(path string) error {
	if _, err := os.Stat(path); err != nil {
		return errors.Unwrap(err)
	}
	settings, err := conf.ParseFileWithChecks(path)
	if err != nil {
		// The parser's own message may quote a password.
		return fmt.Errorf("it does not parse%s; put passwords in double quotes, and define each $VARIABLE and included file",
			lineNumber.FindString(err.Error()))
	}
	if err := checkSettings("", settings); err != nil {
		return err
	}
	if err := a.file.ProcessConfigFile(path); err != nil {
		return errors.New(quotedValue.ReplaceAllString(strings.TrimSpace(err.Error()), ""))
	}
	file := &a.file
	if file.TLSMap && len(file.Users) == 0 {
		return errors.New("verify_and_map needs users to map certificates to")
	}
	if a.verifiesClients() && file.TLSConfig.ClientCAs == nil || file.Cluster.TLSConfig != nil && file.Cluster.TLSConfig.ClientCAs == nil {
		return errors.New("verifying clients or routes needs ca_file; without it, any public certificate would pass")
	}
	for _, u := range file.Users {
		a.users = append(a.users, user{name: u.Username, password: u.Password})
	}
	for _, u := range file.Nkeys {
		a.users = append(a.users, user{name: u.Nkey, nkey: true})
	}
	return nil
}

var (
	lineNumber  = regexp.MustCompile(` on line \d+`)
	quotedValue = regexp.MustCompile(`(?m), got .*$`)
)

// knownSettings lists, by block, what joinbus honours. It refuses the rest, since
// ignoring it would leave a server less protected than its operator thinks.
var knownSettings = map[string][]string{
	"":                     {"authorization", "tls", "cluster"},
	"authorization.":       {"users", "timeout"},
	"authorization.users.": {"user", "username", "password", "pass", "nkey"},
	"tls.":                 slices.Concat(tlsSettings, []string{"verify_and_map", "handshake_first"}),
	"cluster.":             {"tls"},
	"cluster.tls.":         tlsSettings,
}

var tlsSettings = []string{
	"cert_file", "key_file", "ca_file", "certs", "verify", "timeout", "min_version", "cipher_suites", "curve_preferences", "pinned_certs",
}

// setting is what the parser wraps each value in.
type setting interface {
	Value() any
	IsUsedVariable() bool
	Line() int
}

func checkSettings(block string, value any) (err error) {
	known := knownSettings[block]
	switch value := value.(type) {
	case setting:
		return checkSettings(block, value.Value())
	case []any:
		for _, item := range value {
			err = errors.Join(err, checkSettings(block, item))
		}
	case map[string]any:
		for key, inner := range value {
			key = strings.ToLower(key)
			if slices.Contains(known, key) {
				err = errors.Join(err, checkSettings(block+key+".", inner))
			} else if s, ok := inner.(setting); ok && known != nil && !s.IsUsedVariable() {
				return fmt.Errorf("line %d has a setting that joinbus does not take; there it takes %s", s.Line(), strings.Join(known, ", "))
			}
		}
	}
	return err
}

func (a *Auth) verifiesClients() bool {
	return a.file.TLSConfig != nil && a.file.TLSConfig.ClientAuth != 0
}

// Required reports whether clients must prove who they are.
func (a *Auth) Required() bool { return len(a.users) > 0 || a.verifiesClients() }

// Callers lists the identities that requests can have.
func (a *Auth) Callers() []access.Caller {
	callers := []access.Caller{access.Administrator}
	for _, u := range a.users {
		if !u.admin {
			callers = append(callers, access.Caller(u.name))
		}
	}
	return callers
}

func (a *Auth) applyTLS(options *server.Options) {
	file := &a.file
	options.AuthTimeout = file.AuthTimeout
	options.TLSConfig, options.TLSTimeout, options.TLSMap = file.TLSConfig.Clone(), file.TLSTimeout, file.TLSMap
	options.TLSVerify, options.TLSPinnedCerts = a.verifiesClients(), file.TLSPinnedCerts
	options.TLSHandshakeFirst, options.TLSHandshakeFirstFallback = file.TLSHandshakeFirst, file.TLSHandshakeFirstFallback
	if cluster := &options.Cluster; cluster.Port != 0 {
		cluster.TLSConfig, cluster.TLSTimeout = file.Cluster.TLSConfig.Clone(), file.Cluster.TLSTimeout
		cluster.TLSPinnedCerts = file.Cluster.TLSPinnedCerts
	}
}
