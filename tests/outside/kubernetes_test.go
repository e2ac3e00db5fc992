package outside

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/joinbus/joinbus/internal/proctest"
)

var pageCommands = regexp.MustCompile("(?s)<!-- not run: TestKubernetes runs it[^\n]*\n```sh\n(.*?)```")

func TestKubernetes(t *testing.T) {
	t.Parallel()
	k := startControlPlane(t)
	manifests := filepath.Join(k.dir, "k8s")
	must(t, os.CopyFS(manifests, os.DirFS(filepath.Join(repository(t), "k8s"))))
	steps := pageCommands.FindAllStringSubmatch(read(t, filepath.Join(repository(t), "docs", "kubernetes.md")), -1)
	if len(steps) != 2 {
		t.Fatalf("the page has %d blocks for this test", len(steps))
	}
	if rendered := run(t, k.dir, k.env, "kubectl", "kustomize", "k8s"); regexp.MustCompile(`(?m)^(data|stringData):`).MatchString(rendered) {
		t.Error("the manifests hold a secret")
	}

	deploy := func(name, commands, ca string) (password string) {
		if printed := run(t, k.dir, k.env, "bash", "-ec", commands); strings.Contains(printed, "Warning") {
			t.Errorf("%s:\n%s", name, printed)
		}
		// With no kubelet, pods go at once, and none is ever ready: three appear only if they start in parallel.
		run(t, k.dir, k.env, "kubectl", "delete", "pods", "--all", "--wait=false")
		var pods []pod
		proctest.Eventually(t, func() error {
			time.Sleep(time.Second)
			if pods = list[pod](t, k, "pods"); len(pods) != 3 {
				return fmt.Errorf("there are %d pods", len(pods))
			}
			return nil
		})
		services, secrets := list[service](t, k, "services"), list[secret](t, k, "secrets")
		password = string(secrets[slices.IndexFunc(secrets, func(s secret) bool { return s.Metadata.Name == "joinbus" })].Data["password"])
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkPods(newKubelet(t, pods, services, secrets), pods, services, password, ca)
		})
		return password
	}
	first := deploy("plain", steps[0][1], "")
	kustomization := filepath.Join(manifests, "kustomization.yaml")
	write(t, kustomization, strings.Replace(read(t, kustomization), "# components:", "components:", 1))
	if deploy("TLS", steps[1][1], filepath.Join(k.dir, "ca.crt")) != first {
		t.Error("applying the manifests again changed the password")
	}

	if _, err := k.kubectl(t, "run", "unrestricted", "--image", "joinbus", "--dry-run=server"); !strings.Contains(fmt.Sprint(err), "violates PodSecurity") {
		t.Errorf("the namespace does not enforce the restricted level: %v", err)
	}
	type budget struct {
		Status struct{ ExpectedPods, DesiredHealthy int }
	}
	proctest.Eventually(t, func() error {
		if got := fmt.Sprint(list[budget](t, k, "poddisruptionbudgets")); got != "[{{3 2}}]" {
			return fmt.Errorf("the disruption budget is %s", got)
		}
		return nil
	})
}

// checkPods runs the pods, with clients that trust ca if there is TLS.
func checkPods(k *kubelet, pods []pod, services []service, password, ca string) {
	t, c := k.T, pods[0].Spec.Containers[0]
	processes := []*proctest.Process{k.start(pods[0])}
	k.await(pods[0], c.LivenessProbe)
	if k.probe(pods[0], c.ReadinessProbe) == nil {
		t.Error("a pod is ready without its peers")
	}
	processes = append(processes, k.start(pods[1]), k.start(pods[2]))
	for _, p := range pods {
		k.await(p, c.ReadinessProbe)
	}

	clients := services[slices.IndexFunc(services, func(s service) bool { return s.Metadata.Name == "joinbus" && s.selects(pods[0]) })]
	sql := func(p pod, statement string, env ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), proctest.Binary(t), "sql", "--format", "csv", "--server", k.address(p, clients.Spec.Ports[0].TargetPort), statement)
		cmd.Env = append([]string{"HOME=" + k.dir, "NATS_USER=admin", "NATS_PASSWORD=" + password, "NATS_CA=" + ca}, env...)
		printed, err := cmd.CombinedOutput()
		return string(printed), err
	}
	refusals := map[string]string{"NATS_USER=": "refused the credentials", "NATS_PASSWORD=wrong": "refused the credentials"}
	if ca != "" {
		refusals["NATS_CA="] = "certificate"
	}
	for change, want := range refusals {
		if printed, err := sql(pods[0], "SELECT 1", change); err == nil || !strings.Contains(printed, want) {
			t.Errorf("with %s: %s", change, printed)
		}
	}
	expect := func(p pod, statement, want string) {
		t.Helper()
		proctest.Eventually(t, func() error {
			printed, err := sql(p, statement)
			if err != nil { // as during an election
				return fmt.Errorf("%s: %w: %s", statement, err, printed)
			} else if !strings.HasPrefix(printed, want) {
				t.Errorf("%s: %s", statement, printed)
			}
			return nil
		})
	}
	expect(pods[0], "CREATE TABLE IF NOT EXISTS t WITH (key = 'i') AS SELECT i FROM generate_series(1, 200000) g(i)", "CREATE TABLE")
	const join, rows = "SELECT count(*) FROM t a JOIN t b ON a.i = b.i * 2", "count\n100000\n"
	expect(pods[1], join, rows)
	if ca != "" {
		return
	}
	for i, p := range slices.Backward(pods) {
		processes[i].Stop()
		expect(pods[(i+1)%3], join, rows)
		if log := processes[i].Log(); strings.Contains(log, password) || !regexp.MustCompile(`^(\{.*\}\n)+$`).MatchString(log) {
			t.Errorf("the log holds the password, or is not JSON:\n%s", log)
		}
		k.start(p)
		k.await(p, c.ReadinessProbe)
	}
	expect(pods[0], join, rows)
}

// No container engine is at hand, so this holds the image only to what the other files assume of it.
func TestDockerfileAgreesWithTheManifests(t *testing.T) {
	find := func(file, pattern string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(read(t, filepath.Join(repository(t), file)))
		if match == nil {
			t.Fatalf("%s has no %s", file, pattern)
		}
		return match[1]
	}
	if image, pod := find("k8s/Dockerfile", `USER (\d+)`), find("k8s/statefulset.yaml", `runAsUser: (\d+)`); image != pod {
		t.Errorf("the image's user is %s, and the pod's %s", image, pod)
	}
	if image, module := find("k8s/Dockerfile", `FROM golang:([\d.]+)`), find("go.mod", `\ngo (\d+\.\d+)`); image != module {
		t.Errorf("the image builds with Go %s, and the module needs %s", image, module)
	}
}
