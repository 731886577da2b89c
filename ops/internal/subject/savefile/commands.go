package savefile

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/resource"
)

func init() {
	run.Register[save]()
	run.Register[restore]()

	queue := []resource.Kind{resource.Queue}
	catalogue.Action[saveRequest](command.Spec{
		Name: "save", Summary: "Write a queue's messages to a file, and keep or remove them",
		Help: "The file is JSON Lines, keeps every field and type, and can be read only by you. It must not exist yet. " +
			"With --remove a message leaves the queue only once it is on disk. A copy has no effect on a stream, nor, " +
			"with a node command, on the head of a quorum queue; those work in read-only mode.",
		Example: "  warren save payments.dead dead.jsonl --vhost shop --limit 20\n" +
			`  warren save payments.dead billing.jsonl --vhost shop --where 'origin == "billing"' --remove`,
		Takes: queue,
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if q, ok := ref.Queue(s); ok && q.Type != cluster.Stream && transfer.Unmovable(q) != "" {
				return "it is " + transfer.Unmovable(q)
			}
			return ""
		},
	})
	catalogue.Action[restoreRequest](command.Spec{
		Name: "restore", Summary: "Put the messages of a saved file into a queue",
		Help: "The whole file is checked before anything is sent. Its messages go to that one queue, in order and with " +
			"confirms; `warren resume` carries on after a stop or a crash. Lines may be removed from the file first, " +
			"and files may be joined.",
		Example: "  warren restore dead.jsonl --to-queue payments --vhost shop",
		Takes:   queue,
	})
}
