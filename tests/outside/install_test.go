package outside

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var install = flag.Bool("install", false, "run TestInstall, which compiles joinbus afresh")

const module = "github.com/joinbus/joinbus"

func TestInstall(t *testing.T) {
	if !*install {
		t.Skip("pass -install")
	}
	origin, elsewhere := t.TempDir(), t.TempDir()
	env := []string{
		// Git takes the module's address to mean the local repository, and can reach nothing else.
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + origin + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPRIVATE=" + module, "GOBIN=" + elsewhere, "GOWORK=off", "GOFLAGS=-modcacherw " + os.Getenv("GOFLAGS"),
	}
	git := func(args ...string) string {
		settings := []string{"git", "--git-dir", filepath.Join(origin, ".git"), "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@localhost"}
		return strings.TrimSpace(run(t, repository(t), env, append(settings, args...)...))
	}
	run(t, origin, env, "git", "init")
	git("add", ".")
	git("commit", "-m", "The checkout as it is")
	commit := git("rev-parse", "HEAD")[:12]
	forgetAfterwards(t, commit)

	run(t, elsewhere, env, "go", "install", module+"/cmd/joinbus@"+commit)
	joinbus := filepath.Join(elsewhere, "joinbus")
	if printed := run(t, elsewhere, nil, joinbus, "demo"); !strings.Contains(printed, "The same rows both times") {
		t.Errorf("the demo printed:\n%s", printed)
	}
	if printed := run(t, elsewhere, nil, joinbus, "--version"); !strings.Contains(printed, commit) {
		t.Errorf("the version of %s is %s", commit, printed)
	}

	write(t, filepath.Join(elsewhere, "main.go"), read(t, "testdata/embedder/main.go"))
	run(t, elsewhere, env, "go", "mod", "init", "embedder")
	run(t, elsewhere, env, "go", "get", module+"@"+commit)
	run(t, elsewhere, env, "go", "build", ".")
	if printed := run(t, elsewhere, nil, "./embedder"); printed != "name,total\nAda,30\nBo,5\n" {
		t.Errorf("the embedding program printed:\n%s", printed)
	}
}

// forgetAfterwards takes the test's commit out of the module cache. A cache of its own would have every dependency compiled again.
func forgetAfterwards(t *testing.T, commit string) {
	cache := strings.TrimSpace(run(t, ".", nil, "go", "env", "GOMODCACHE"))
	clones := func() (found []string) {
		notes, _ := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
		for _, note := range notes {
			if strings.HasSuffix(read(t, note), module) {
				found = append(found, strings.TrimSuffix(note, ".info"))
			}
		}
		return found
	}
	cloned := len(clones()) > 0
	t.Cleanup(func() {
		patterns := []string{filepath.Join(cache, module+"@*-"+commit), filepath.Join(cache, "cache", "download", module, "@v", "*-"+commit+".*")}
		for _, clone := range clones() {
			if !cloned {
				patterns = append(patterns, clone+"*")
			}
		}
		for _, pattern := range patterns {
			paths, _ := filepath.Glob(pattern)
			for _, path := range paths {
				must(t, os.RemoveAll(path))
			}
		}
	})
}
