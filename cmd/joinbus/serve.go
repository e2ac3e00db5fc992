package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/bus"
)

func newServe() *cobra.Command {
	var (
		config      joinbus.Config
		credentials connection
		logging     = logFlags{level: "info", format: "text"}
	)
	cmd := &cobra.Command{
		Use:   "serve --data DIR",
		Short: "Run one or more nodes",
		Long: `Run nodes until interrupted. Once they answer queries, one line goes to stdout:
"ready nats://HOST:PORT".

With embedded NATS, --user and --password are an administrator's, and --auth adds
users and TLS; beyond loopback, one of them is required.
With --nats, the credential and TLS flags are the nodes' own.`,
		Example: `  joinbus serve --data ./data
  joinbus serve --data ./data --nodes 3 --memory 2GiB
  joinbus serve --data ./a --name a --cluster-listen 127.0.0.1:6222 --peers 127.0.0.1:6222,127.0.0.1:6223,127.0.0.1:6224
  joinbus serve --data ./data --nats nats://nats.internal:4222 --creds node.creds`,
		Args: expectArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Logger = logging.logger(cmd.ErrOrStderr())
			if err := applyCredentials(&config, credentials); err != nil {
				return err
			}
			return logging.failure(config.Logger, serve(cmd, config))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.DataDir, "data", "", "the `DIR` that holds the tables")
	flags.StringVar(&config.Listen, "listen", "", "the `HOST:PORT` for clients (default "+defaultListen+")")
	countFlag(cmd, &config.Nodes, "nodes", "nodes to run in this process (default: as before in this directory, or 1)")
	flags.StringVar(&config.Name, "name", "", "this node's `NAME`, in a cluster of processes")
	flags.StringVar(&config.ClusterListen, "cluster-listen", "", "the `HOST:PORT` for routes from the peers")
	flags.StringSliceVar(&config.Peers, "peers", nil, "every member's cluster address, as `HOST:PORT,...`")
	flags.StringVar(&config.ClusterAdvertise, "cluster-advertise", "", "the `HOST:PORT` at which peers reach this node, if a proxy or NAT lies between")
	flags.StringVar(&config.ClusterSecret, "cluster-secret", "", "the `SECRET` that all peers share; required beyond loopback or with --auth, and best set in $JOINBUS_CLUSTER_SECRET")
	sizeFlag(cmd, &config.Memory, "memory", "memory for each node's queries (default: a share of the machine's)")
	countFlag(cmd, &config.Shards, "shards", "shards, fixed when the directory is first used (default 64)")
	countFlag(cmd, &config.Replicas, "replicas", "copies of each shard, on distinct nodes (default: as before in this cluster, or 2)")
	flags.DurationVar(&config.ReplaceAfter, "replace-after", 0, "how long a node may be down before its shards are copied to the others (default 1m)")
	sizeFlag(cmd, &config.StreamCache, "stream-cache", "memory for each node's decoded streams and buckets (default: an eighth of --memory)")
	rateFlag(cmd, &config.FalsePositiveRate, "what Bloom filters aim for, unless a query says (default 0.01)")
	flags.DurationVar(&config.QueryTimeout, "query-timeout", 0, "the longest that a query may take (default 1h)")
	flags.StringVar(&config.ExternalRoot, "external-root", "", "the `DIR` under which Parquet files may be registered (default: none may)")
	flags.StringVar(&config.Catalog, "catalog", "", "a postgres:// `URL` at which to keep the catalog (default: NATS KV)")
	flags.StringVar(&config.NATS, "nats", "", "the `URL` of a NATS server with JetStream, to use instead of embedded ones")
	flags.StringVar(&config.JetStreamDomain, "js-domain", "", "with --nats, the JetStream `DOMAIN` that keeps the buckets")
	flags.DurationVar(&config.StopTimeout, "stop-timeout", 0, "how long a stop waits for the queries that are running (default: not at all)")
	flags.StringVar(&config.Monitor, "monitor", "", "the `HOST:PORT` for /healthz, /readyz and /metrics over HTTP (default: none)")
	logging.add(cmd)
	flags.StringVar(&config.AuthFile, "auth", "", "a `FILE` in nats-server's syntax with users and TLS settings")
	flags.StringSliceVar(&config.Admins, "admin", nil, "the `USERS` of --auth who may do anything, beside one called admin")
	flags.StringSliceVar(&config.Accounts, "accounts", nil, "with --nats, the `ACCOUNTS` that import joinbus, each as one user")
	credentials.addCredentialFlags(cmd)
	return cmd
}

const defaultListen = "127.0.0.1:4222"

func applyCredentials(config *joinbus.Config, credentials connection) (err error) {
	if config.NATS != "" {
		_, config.NATSOptions, err = credentials.resolve(false)
		return err
	}
	// Ignoring these would leave a server less protected than its operator thinks.
	if credentials != (connection{user: credentials.user, password: credentials.password}) {
		return errors.New("embedded NATS takes --user, --password and --auth; the other credential and TLS flags, and their variables, need --nats")
	}
	config.Listen, config.User, config.Password = cmp.Or(config.Listen, defaultListen), credentials.user, credentials.password
	return nil
}

func serve(cmd *cobra.Command, config joinbus.Config) error {
	if config.DataDir == "" {
		return errors.New("serve needs --data DIR, the directory that holds the tables")
	}
	cluster, err := joinbus.Start(cmd.Context(), config)
	if err != nil {
		return err
	}
	limitHeap(cmd.Context(), cluster.Memory())
	url, _, _ := strings.Cut(config.NATS, ",")
	if urls := cluster.URLs(); len(urls) > 0 {
		url = urls[0]
	}
	if _, err = fmt.Fprintln(cmd.OutOrStdout(), "ready", bus.WithoutSecrets(url)); err == nil {
		if cluster.AwaitRestart(cmd.Context()) {
			config.Logger.Warn("restarting, because NATS stopped storing when the disk was full", "closing", cluster.Close())
			return serve(cmd, config)
		}
		config.Logger.Info("stopping")
	}
	return errors.Join(err, cluster.Close())
}
