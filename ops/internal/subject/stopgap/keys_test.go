package stopgap

import (
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestValuesAreReadAsPeopleTypeThem(t *testing.T) {
	for word, want := range map[string]any{
		"max-length=10k": int64(10_000), "max-length=1.1M": int64(1_100_000), "max-length=12,500": int64(12_500),
		"max-length=0": int64(0), "max-length=-1": nil, "max-length=": nil, "max-length=none": nil,
		"max-length-bytes=1GiB": int64(1 << 30), "max-length-bytes=500MB": int64(5e8),
		"max-length-bytes=1234567": int64(1234567),
		"message-ttl=5m":           int64(300_000), "message-ttl=1500": int64(1500), "message-ttl=7d": int64(604_800_000),
		"message-ttl=1h0m1s": int64(3_601_000), "delivery-limit=-1": int64(-1), "delivery-limit=unlimited": int64(-1),
		"max-age=7d": "7D", "max-age=1M": "1M", "max-age=1h30m": "90m", "overflow=reject-publish": "reject-publish",
		"dead-letter-exchange=amq.default": "", "dead-letter-exchange=none": "none", "dead-letter-routing-key=a=b": "a=b",
		`dead-letter-routing-key=""`: "",
	} {
		name, _, _ := strings.Cut(word, "=")
		got, err := parseSettings([]string{word})
		if err != nil || !got.Has(name) || got[name] != want {
			t.Errorf("%s: got %#v, %v", word, got[name], err)
		}
		// A form shows values, and must read back what it showed.
		if again, _ := parseSettings([]string{name + "=" + show(got, name)}); again[name] != want {
			t.Errorf("%s is shown as %q, which reads as %#v", word, show(got, name), again[name])
		}
	}
}

func TestBadSettingsSayWhatToWrite(t *testing.T) {
	for words, want := range map[string]string{
		"max-lengtth=5": `did you mean "max-length"?`, "x-message-ttl=5": `did you mean "message-ttl"?`,
		"ttl=5": `did you mean "message-ttl"?`, "ha-mode=all": "choose from max-length", "orders": "--also",
		"max-length=1.5": "whole number", "max-length=10.000": "whole number", "max-length=1,5k": "whole number",
		"max-length=-2": "whole number", "max-length=NaN": "whole number", "max-length=1e30": "whole number",
		"max-length-bytes=1,5GB": "not a size", "message-ttl=soon": "with a unit", "message-ttl=9999d": "ten years",
		"message-ttl=-5": "between 0", "message-ttl=10us": "milliseconds", "expires=0": "cannot be 0",
		"max-age=7":              "with a unit",
		"overflow=reject-publsh": `did you mean "reject-publish"?`, "max-length=1 max-length=2": "twice",
	} {
		if _, err := parseSettings(strings.Fields(words)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", words, err, want)
		}
	}
}

func TestWatermarksAreSharesOrSizes(t *testing.T) {
	for typed, want := range map[string]cluster.Watermark{
		"70%": {Share: 0.7}, "0.7": {Share: 0.7}, "1": {Share: 1}, "150%": {Share: 1.5},
		"2GB": {Bytes: known(2e9)}, "2000000000": {Bytes: known(2e9)}, "0": {Bytes: known(0)},
	} {
		if got, err := parseWatermark(typed); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"70", "-1", "0%", "NaN", "Inf", "lots"} {
		if got, err := parseWatermark(typed); err == nil {
			t.Errorf("%s is taken for %+v", typed, got)
		}
	}
}
