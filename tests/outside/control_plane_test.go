package outside

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/proctest"
)

// controlPlane is Kubernetes without machines, on loopback.
type controlPlane struct {
	// dir holds its files, among them tls.crt, tls.key and ca.crt for 127.0.0.1.
	dir string
	env []string
}

func startControlPlane(t *testing.T) *controlPlane {
	need(t, "etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "openssl")
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	k := &controlPlane{dir: dir, env: []string{"KUBECONFIG=" + in("kubeconfig"), "HOME=" + dir}}
	writeCertificate(t, dir)
	etcd, etcdPeer, api, token := "http://"+proctest.FreeAddress(t), "http://"+proctest.FreeAddress(t), proctest.FreeAddress(t), rand.Text()
	write(t, in("tokens"), token+",test,1,system:masters\n")
	write(t, in("kubeconfig"), fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "joinbus"}}]}`, api, in("ca.crt"), token))

	k.daemon(t, "etcd", "--data-dir", in("etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", etcdPeer, "--initial-advertise-peer-urls", etcdPeer, "--initial-cluster", "default="+etcdPeer)
	_, port, _ := strings.Cut(api, ":")
	k.daemon(t, "kube-apiserver", "--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--secure-port", port,
		"--advertise-address", "127.0.0.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--tls-cert-file", in("tls.crt"), "--tls-private-key-file", in("tls.key"), "--token-auth-file", in("tokens"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "test", "--service-account-key-file", in("tls.key"), "--service-account-signing-key-file", in("tls.key"))
	proctest.Eventually(t, func() error {
		time.Sleep(time.Second) // kubectl is slow to start
		_, err := k.kubectl(t, "get", "--raw", "/readyz")
		return err
	})
	k.daemon(t, "kube-controller-manager", "--kubeconfig", in("kubeconfig"), "--secure-port", "0", "--leader-elect=false",
		"--controllers", "statefulset,serviceaccount,disruption")
	return k
}

func (k *controlPlane) daemon(t *testing.T, program string, args ...string) {
	log, err := os.Create(filepath.Join(k.dir, program+".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = k.env, log, log
	proctest.DieWithParent(cmd)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's end has killed it
		if text := read(t, log.Name()); t.Failed() {
			t.Logf("%s:\n%s", program, text[max(0, len(text)-1500):])
		}
	})
}

func (k *controlPlane) kubectl(t *testing.T, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "kubectl", args...)
	cmd.Env, cmd.Stderr = k.env, &stderr
	printed, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %q: %w: %s", args, err, &stderr)
	}
	return printed, err
}

// list returns the namespace's objects of one kind.
func list[Object any](t *testing.T, k *controlPlane, kind string) []Object {
	t.Helper()
	text, err := k.kubectl(t, "get", kind, "-o", "json")
	must(t, err)
	var objects struct{ Items []Object }
	must(t, json.Unmarshal(text, &objects))
	return objects.Items
}

// writeCertificate makes one that is its own authority.
func writeCertificate(t *testing.T, dir string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "joinbus test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	for name, block := range map[string]*pem.Block{
		"tls.crt": {Type: "CERTIFICATE", Bytes: certificate}, "ca.crt": {Type: "CERTIFICATE", Bytes: certificate}, "tls.key": {Type: "EC PRIVATE KEY", Bytes: private},
	} {
		write(t, filepath.Join(dir, name), string(pem.EncodeToMemory(block)))
	}
}
