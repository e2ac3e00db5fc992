// Package outside tests joinbus as a newcomer meets it: installed from its
// repository, through the examples of its documentation, and as Kubernetes manifests.
package outside
