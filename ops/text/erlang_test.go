package text

import "testing"

func TestErlangReasonKeepsTheBrokersWordsAndNoSetting(t *testing.T) {
	for term, want := range map[string]string{
		``:                              "",
		`"failed to connect to source"`: "failed to connect to source",
		`<<"NOT_FOUND - no exchange 'é'"/utf8>>`:                            "NOT_FOUND - no exchange 'é'",
		`{auth_failure,"NOT_OK - no. For details see the broker logfile."}`: "NOT_OK - no",
		"{shutdown,\n {close,320,\n <<\"NOT_OK - bye\">>}}":                 "NOT_OK - bye",
		`{error,econnrefused}`:                                              "the connection was refused",
		`"cannot use amqp://a:hunter2@h/v?password=hunter2"`:                "cannot use amqp://a:***@h/v?password=***",
		`{function_clause,[{plain,<<"guest">>,<<"hunter 2">>}]}`:            "function clause: plain",
		`{badmatch,<<"hunter2 cut short`:                                    "badmatch",
	} {
		if got := ErlangReason(term); got != want {
			t.Errorf("%s gives %q, want %q", term, got, want)
		}
	}
}
