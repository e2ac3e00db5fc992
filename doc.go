// Package joinbus queries and loads a joinbus cluster, and runs nodes inside a Go program.
//
// [Connect] or [NewClient] gives a [Client]. [Client.Query] streams a result as
// [Rows], which end in the whole answer or in an error, never in a part.
// [Start] embeds nodes, so that no server is needed.
package joinbus
