package outside

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/joinbus/joinbus/internal/proctest"
)

// The parts of Kubernetes objects that running a pod takes.
type (
	metadata struct {
		Name   string
		Labels map[string]string
	}
	pod struct {
		Metadata metadata
		Spec     struct {
			Hostname, Subdomain string
			EnableServiceLinks  bool
			Containers          []container
			Volumes             []struct {
				Name   string
				Secret struct{ SecretName string }
			}
		}
	}
	container struct {
		Command, Args []string
		Env           []struct {
			Name, Value string
			ValueFrom   struct {
				FieldRef     struct{ FieldPath string }
				SecretKeyRef struct{ Name, Key string }
			}
		}
		Ports []struct {
			Name          string
			ContainerPort int
		}
		VolumeMounts                  []struct{ Name, MountPath string }
		LivenessProbe, ReadinessProbe probe
	}
	probe  struct{ HTTPGet struct{ Path, Port string } }
	secret struct {
		Metadata metadata
		Data     map[string][]byte
	}
	service struct {
		Metadata metadata
		Spec     struct {
			ClusterIP                string
			PublishNotReadyAddresses bool
			Selector                 map[string]string
			Ports                    []struct{ TargetPort string }
		}
	}
)

func (s service) selects(p pod) bool {
	for label, value := range s.Spec.Selector {
		if p.Metadata.Labels[label] != value {
			return false
		}
	}
	return len(s.Spec.Selector) > 0
}

// kubelet runs pods as local processes.
type kubelet struct {
	*testing.T
	dir     string
	secrets map[string]map[string][]byte
	// addresses holds the loopback address that stands for each HOST:PORT of the pod network.
	addresses map[string]string
}

func host(p pod) string { return p.Spec.Hostname + "." + p.Spec.Subdomain }

func newKubelet(t *testing.T, pods []pod, services []service, secrets []secret) *kubelet {
	k := &kubelet{T: t, dir: t.TempDir(), secrets: map[string]map[string][]byte{}, addresses: map[string]string{}}
	for _, s := range secrets {
		k.secrets[s.Metadata.Name] = s.Data
	}
	for _, p := range pods {
		if !slices.ContainsFunc(services, func(s service) bool {
			return s.Metadata.Name == p.Spec.Subdomain && s.Spec.ClusterIP == "None" && s.Spec.PublishNotReadyAddresses && s.selects(p)
		}) {
			t.Fatalf("no service puts %s in DNS before it is ready", host(p))
		}
		for _, port := range p.Spec.Containers[0].Ports {
			address := proctest.FreeAddress(t)
			k.addresses[host(p)+":"+port.Name], k.addresses[host(p)+":"+strconv.Itoa(port.ContainerPort)] = address, address
		}
	}
	return k
}

func (k *kubelet) address(p pod, port string) string {
	return k.resolve(host(p) + ":" + port)
}

func (k *kubelet) resolve(address string) string {
	if k.addresses[address] == "" {
		k.Fatalf("%s is no port of any pod", address)
	}
	return k.addresses[address]
}

var hostAndPort = regexp.MustCompile(`[\w.-]+:\d+`)

func (k *kubelet) start(p pod) *proctest.Process {
	c := p.Spec.Containers[0]
	paths := k.mount(p)
	var env, references []string
	for _, variable := range c.Env {
		value := paths.Replace(variable.Value)
		if from := variable.ValueFrom; from.FieldRef.FieldPath == "metadata.name" {
			value = p.Metadata.Name
		} else if from.SecretKeyRef.Name != "" {
			value = string(k.secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key])
		}
		if value == "" {
			k.Fatalf("%s has no value", variable.Name)
		}
		env, references = append(env, variable.Name+"="+value), append(references, "$("+variable.Name+")", value)
	}
	argv := slices.Concat(c.Command, c.Args)
	for i, arg := range argv {
		arg = hostAndPort.ReplaceAllStringFunc(strings.NewReplacer(references...).Replace(arg), func(address string) string {
			return k.resolve(strings.Replace(address, "0.0.0.0", host(p), 1))
		})
		argv[i] = paths.Replace(arg)
	}
	if argv[0] != "joinbus" || argv[1] != "serve" || p.Spec.EnableServiceLinks {
		k.Fatalf("the pod runs %q, with service links %v", argv, p.Spec.EnableServiceLinks)
	}
	return proctest.Serve(k.T, env, argv[2:]...)
}

// mount makes a directory of each volume, and returns what turns the pod's paths into those.
func (k *kubelet) mount(p pod) *strings.Replacer {
	var pairs []string
	dir := func(volume string) string { return filepath.Join(k.dir, p.Metadata.Name, volume) }
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		pairs = append(pairs, mount.MountPath+"/", dir(mount.Name)+"/")
	}
	paths := strings.NewReplacer(pairs...)
	for _, volume := range p.Spec.Volumes {
		must(k.T, os.MkdirAll(dir(volume.Name), 0o700))
		for name, text := range k.secrets[volume.Secret.SecretName] {
			write(k.T, filepath.Join(dir(volume.Name), name), paths.Replace(string(text)))
		}
	}
	return paths
}

// await returns once a probe of the pod succeeds.
func (k *kubelet) await(p pod, probe probe) {
	proctest.Eventually(k.T, func() error { return k.probe(p, probe) })
}

func (k *kubelet) probe(p pod, probe probe) error {
	response, err := http.Get("http://" + k.address(p, probe.HTTPGet.Port) + probe.HTTPGet.Path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s of %s: %s", probe.HTTPGet.Path, p.Metadata.Name, response.Status)
	}
	return nil
}
