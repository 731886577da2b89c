# Makes console.png with vhs, from the root of the project, with warren on PATH: vhs docs/console.tape
Set FontFamily "DejaVu Sans Mono"
Set FontSize 16
Set Width 1400
Set Height 760
Set Padding 12
Set Framerate 2
Set WaitTimeout 10m
Output build/console.gif
Env LANG "C.UTF-8"

Hide
Type "export WARREN_LAB_DIR=$(mktemp -d); warren demo --no-console >$WARREN_LAB_DIR/log 2>&1 &" Enter
Type "until grep -q 'is running' $WARREN_LAB_DIR/log; do sleep 1; done; echo started $?" Enter
Wait+Screen /started 0/
# The broker forgets the burst that filled the queues.
Sleep 70s
Type "(sleep 100; warren lab kill mq2 >/dev/null) & warren --config $WARREN_LAB_DIR/primary/config.toml" Enter
Wait+Screen /mq2@localhost is down/
Sleep 45s
Show
Sleep 2s
Screenshot docs/console.png
Sleep 2s
Hide
Type "q"
Sleep 1s
Type "kill -TERM %1; wait; rm -r $WARREN_LAB_DIR; echo ended $?" Enter
Wait+Screen /ended 0/
