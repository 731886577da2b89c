package main

import (
	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

func (a *app) convertCommand() *cobra.Command {
	var options definitions.Options
	var brief bool
	cmd := &cobra.Command{
		Use: "convert FILE --target VERSION", GroupID: groupJobs, Args: takes(1, 1),
		Short: "Rewrite a definitions export so that mirrored queues become quorum queues",
		Long: "Write definitions that the target version imports to standard output, and the changes to standard error.\n" +
			"FILE is not changed; - is standard input. Every queue keeps its TTL, limits and dead-lettering.\n" +
			"Where that is impossible the definitions are still written, and the exit code is 3.",
		Example: "  warren convert old.json --target 4.2 > new.json",
	}
	cmd.Flags().Var(targetFlag{&options.Target}, "target", "the version that will import the result")
	cmd.Flags().BoolVar(&options.All, "all", false, "convert every durable classic queue, not only the mirrored ones")
	cmd.Flags().BoolVar(&brief, "brief", false, "name only the first few queues of each change")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !options.Target.Known() {
			return plan.BadInput("convert needs the version that will import the result; add --target 4.2, for example")
		}
		file, err := a.openDefinitions(args[0])
		if err != nil {
			return err
		}
		conversion := definitions.Convert(file.Snapshot, options)
		a.printedJSON = true
		if _, err := a.out.Write(text.SafeJSON(file.Rewrite(conversion))); err != nil {
			return err
		}
		stderr := a.stderr()
		stderr.print(views.ConversionText(conversion, options.Target, stderr.width, brief)...)
		if len(conversion.Losses) > 0 {
			return exitBlocked
		}
		return nil
	}
	return cmd
}
