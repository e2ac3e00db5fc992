// Package clustertest holds the tests of clusters of real processes.
package clustertest
