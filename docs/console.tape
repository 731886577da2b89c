# Makes the README's recording and the manual's pictures from the real demo. From the root of the project:
#
#   vhs docs/console.tape
#   gifsicle -O3 --colors 48 --lossy=30 build/incident.gif -o docs/incident.gif
#   pngquant --force --ext .png 64 docs/*.png
Require warren
Output build/incident.gif
Set FontFamily "DejaVu Sans Mono"
Set FontSize 16
Set Width 1400
Set Height 800
Set Padding 12
Set Framerate 4
Set CursorBlink false
Set WaitTimeout 10m
Env LANG "C.UTF-8"

Hide
Type "export WARREN_LAB_DIR=$(mktemp -d); warren demo --no-console >$WARREN_LAB_DIR/log 2>&1 &" Enter
Type "until grep -q 'is running' $WARREN_LAB_DIR/log; do sleep 1; done; echo started $?" Enter
Wait+Screen /started 0/
Type "warren --config $WARREN_LAB_DIR/primary/config.toml" Enter
Wait+Screen /the only consumer is stuck/
Sleep 45s
Show

Sleep 2s
Screenshot docs/console.png
Sleep 3s
Enter
Wait+Screen /Oldest message +at least/
Sleep 1s
Screenshot docs/cause.png
Sleep 4s
Type "x"
Wait+Screen /Way back/
Sleep 1s
Screenshot docs/plan.png
Sleep 4s
Type "y"
Wait+Screen /Done and verified/
Sleep 3s
Hide
Escape
Wait+Screen /the queue keeps up/
Sleep 5s
Show
Sleep 5s

Type ":messages payments.dead"
Enter
Wait+Screen /Groups by origin/
Sleep 2s
Down@500ms 3
Sleep 1s
Screenshot docs/messages.png
Sleep 2s
Type "a"
Sleep 3s
Enter
Wait+Screen /Way back/
Sleep 4s
Type "y"
Wait+Screen /none missing/
Sleep 5s

Hide
Type "q"
Sleep 1s
Type "kill -TERM %1; wait; rm -r $WARREN_LAB_DIR; echo ended $?" Enter
Wait+Screen /ended 0/
