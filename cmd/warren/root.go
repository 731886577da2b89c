package main

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// version is set when a release is built.
var version string

// app is the flags that all commands share, and where they read and write.
type app struct {
	in       io.Reader
	out, err io.Writer

	configPath, context, recording, at, debugLog string
	connection                                   config.Context
	json, markdown                               bool

	// understood is set once the command line has been parsed; an error before that is bad usage.
	understood  bool
	printedJSON bool
	opened      *actions.Session
	lines       *bufio.Scanner
	answer      chan string // set while a line is being read
}

const groupSetUp = string(command.SetUp)

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "warren",
		Short: "A terminal console for RabbitMQ clusters",
		Long: "warren shows what is at risk in a RabbitMQ cluster, and changes it only after showing what will happen.\n" +
			"Without a command it opens the console; `warren demo` opens it on a cluster of its own.\n\n" +
			"Name a cluster with --url, --kube or --context. `warren context add` saves one, and `warren doctor` checks " +
			"the way to it.\n\n" +
			"Exit codes:\n" +
			"  0  done and verified, or healthy\n" +
			"  1  failed, partly done, outcome unknown, or the broker was not reached\n" +
			"  2  bad usage, configuration or input file\n" +
			"  3  a check blocks, the answer is no, or the job waits for people",
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		Args:              onlyCommands,
		PersistentPreRunE: a.begin,
		RunE:              a.runConsole,
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
			return onlyCommands(cmd, args)
		}
		return plan.BadInput("%w; see `%s --help`", err, cmd.CommandPath())
	})
	for _, group := range []command.Group{command.Look, command.Change, command.Jobs, command.SetUp} {
		root.AddGroup(&cobra.Group{ID: string(group), Title: string(group)})
	}
	root.SetHelpCommandGroupID(groupSetUp)
	root.SetCompletionCommandGroupID(groupSetUp)
	a.addGlobalFlags(root)

	// These need no cluster, and so are not in the catalogue.
	root.AddCommand(a.contextCommand(), manualCommand())
	root.AddCommand(a.labCommands()...)

	a.addCatalogue(root)
	wrapHelp(root)
	return root
}

func (a *app) addGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringArrayVar(&a.connection.URLs, "url", nil,
		"management `URL`; repeat it for the nodes of one cluster (or WARREN_URL)")
	flags.StringVar(&a.context, "context", "", "a cluster from the config, by `NAME`")
	flags.StringVar(&a.connection.Kube, "kube", "", "a cluster on Kubernetes, as `[NAMESPACE/]NAME`")
	flags.StringVar(&a.connection.KubeContext, "kube-context", "", "kubectl's `CONTEXT` for --kube, if not the current")
	flags.StringVar(&a.configPath, "config", "", "the config `FILE` (or WARREN_CONFIG)")
	flags.StringVar(&a.connection.AMQPURL, "amqp-url", "",
		"AMQP `URL`, if not the management host with the broker's AMQP port")
	flags.StringVar(&a.connection.NodeCommand, "node-command", "",
		"`PREFIX` that reaches RabbitMQ's tools, such as 'ssh {host} sudo'")
	flags.StringVar(&a.connection.CAFile, "ca-file", "", "trust the CA in this PEM `FILE`")
	flags.StringVar(&a.connection.CertFile, "cert-file", "", "client certificate, a PEM `FILE`")
	flags.StringVar(&a.connection.KeyFile, "key-file", "", "the client certificate's key, a PEM `FILE`")
	flags.StringVar(&a.connection.TokenFile, "token-file", "", "log in with the OAuth 2 token in `FILE` (or WARREN_TOKEN)")
	flags.BoolVar(&a.connection.ReadOnly, "read-only", false, "refuse every write")
	flags.StringVar(&a.recording, "from", "", "work on a `FILE` saved by warren snapshot, not on a cluster")
	flags.StringVar(&a.at, "at", "", "show the cluster as it was at a `TIME`: 03:12, RFC 3339, or ago, as 20m")
	flags.StringVar(&a.debugLog, "debug-log", "", "append requests and commands, without secrets, to `FILE`")
	flags.BoolVar(&a.json, "json", false, "print one JSON document; progress goes to stderr")
	a.completeFlag(root, "context", command.Param{Kind: command.Target})
}

func (a *app) begin(cmd *cobra.Command, _ []string) error {
	if err := cmp.Or(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	a.understood = true
	// A script's empty variable must not mean now, or the default cluster.
	for _, flag := range [][2]string{
		{"at", "a time such as 03:12"}, {"kube", "NAMESPACE/NAME"}, {"kube-context", "a context of kubectl"},
	} {
		if given := cmd.Flag(flag[0]); given.Changed && strings.TrimSpace(given.Value.String()) == "" {
			return plan.BadInput("--%s is empty; give %s, or leave it out", flag[0], flag[1])
		}
	}
	if a.debugLog == "" {
		return nil
	}
	file, err := os.OpenFile(a.debugLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return plan.BadInput("cannot open the debug log: %w; name a file that can be written", err)
	}
	redact := func(_ []string, a slog.Attr) slog.Attr {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			return slog.String(a.Key, text.Redact(a.Value.String()))
		}
		return a
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: redact})))
	return nil
}

func (a *app) config() (*config.File, error) {
	file, err := config.Load(cmp.Or(a.configPath, os.Getenv("WARREN_CONFIG")))
	if err != nil {
		return file, plan.BadInput("%w", err)
	}
	return file, nil
}

// session is the command's one session, opened when it is first needed.
func (a *app) session(ctx context.Context) (*actions.Session, error) {
	if a.opened != nil {
		return a.opened, nil
	}
	present, err := a.openSession()
	if err != nil {
		return nil, err
	}
	past, err := a.openPast(ctx, present)
	if err == nil {
		a.opened = cmp.Or(past, present)
	}
	return a.opened, err
}

// openSession opens the cluster that the flags and the environment choose. A flag beats a variable.
func (a *app) openSession() (*actions.Session, error) {
	file, err := a.config()
	if err != nil {
		return nil, err
	}
	options := actions.Options{Config: file, Context: a.context, Flags: a.connection, Journal: actions.DefaultJournal()}
	if fromEnv := os.Getenv("WARREN_URL"); fromEnv != "" && !a.connection.NamesCluster() && a.context == "" {
		options.Flags.URLs = []string{fromEnv}
	}
	if slices.ContainsFunc(a.connection.URLs, func(u string) bool { return strings.TrimSpace(u) == "" }) {
		return nil, plan.BadInput("--url is empty; give a management URL such as http://mq1:15672")
	}
	if os.Getenv("WARREN_TOKEN") != "" && a.connection.TokenFile == "" && len(options.Flags.URLs) > 0 {
		options.Flags.TokenEnv = "WARREN_TOKEN"
	}
	if limit := os.Getenv("WARREN_WAIT_LIMIT"); limit != "" {
		if options.WaitLimit, err = text.ParseDuration(limit); err != nil {
			return nil, plan.BadInput("WARREN_WAIT_LIMIT: %w", err)
		}
	}
	if options.Recording, err = a.readRecording(); err != nil {
		return nil, err
	}
	return actions.Open(options)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return version
}

// parent makes a command that only holds others.
func parent(name, group, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, GroupID: group, Short: short, Args: onlyCommands,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}

// onlyCommands refuses a word that names none of cmd's commands.
func onlyCommands(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	advice := "see `" + cmd.CommandPath() + " --help`"
	cmd.SuggestionsMinimumDistance = 2
	if like := cmd.SuggestionsFor(args[0]); len(like) > 0 {
		advice = "did you mean " + strings.Join(like[:min(len(like), 3)], " or ") + "?"
	}
	return plan.BadInput("there is no command %q; %s", cmd.CommandPath()+" "+args[0], advice)
}

// takes accepts from least to most arguments; most is -1 for any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return plan.BadInput("wrong number of arguments; write `%s`", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}
