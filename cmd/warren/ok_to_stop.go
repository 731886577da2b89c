package main

import (
	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/views"
)

func (a *app) okToStopCommand() *cobra.Command {
	var accept []string
	cmd := &cobra.Command{
		Use: "ok-to-stop NODE...", GroupID: groupLook, Args: takes(1, -1),
		Short: "Say whether these nodes can all stop now; exit 3 if not",
		RunE: func(cmd *cobra.Command, nodes []string) error {
			session, err := a.session()
			if err != nil {
				return err
			}
			verdict, err := session.OkToStop(cmd.Context(), nodes...)
			if err == nil {
				verdict, err = verdict.Accept(accept...)
			}
			if err != nil {
				return err
			}
			err = a.show(verdict, func(width int) []views.Line {
				return views.StopVerdict(verdict, width)
			})
			if err == nil && !verdict.OK {
				return exitBlocked
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&accept, "accept", nil, "pass over a block, given as `CHECK_ID[=VHOST/NAME]`")
	a.completeArguments(cmd, []actions.Param{{Kind: actions.Node, Repeated: true}})
	return cmd
}
