package config

import (
	"slices"
	"strings"
	"testing"
)

func TestAMistakeInACheckTableIsNamed(t *testing.T) {
	for table, want := range map[string]string{
		"[check]\nfail_on = 'warn'":                   `[check]: fail_on is "warn"; choose from`,
		"[check]\nmemory = 80":                        `line 2: "check.memory" is not a setting`,
		"[check]\nmemory_percent = 80":                "line 2",
		"[check]\nmemory_percent = { warning = 180 }": "memory_percent is over 100",
		"[check]\ndisk_percent = { warning = 90, critical = 50 }": "disk_percent is critical before it is a " +
			"warning",
		"[check]\ndisk_free = { warning = '1 GiB', critical = '5 GiB' }": "disk_free is critical before it is a warning",
		"[history]\nkeep = '0s'":                                      "too short",
		"[history]\nmax_size = '0'":                                   "cannot hold",
		"[history]\nmax_size = '1,5 GB'":                              `no size such as "10 GiB"`,
		"[check]\ndisk_free = { warning = 'plenty' }":                 `no size such as "10 GiB"`,
		"[[check.queues]]\nbacklog = { warning = 1 }":                 "entry 1 of queues: it has no pattern",
		"[[check.queues]]\npattern = '('\nbacklog = { warning = 1 }":  "not a valid pattern",
		"[[check.queues]]\npattern = 'a'":                             "it checks nothing",
		"[[check.queues]]\npattern = 'a'\nbacklog = { warning = -1 }": "backlog is negative",
		"[[contexts.a.check.queues]]\npattern = 'a'\nconsumers.critical = 0": "[contexts.a.check]: entry 1 of queues: " +
			"consumers",
	} {
		if _, err := load(t, table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", table, err, want)
		}
	}
}

func TestAContextsCheckLiesOverTheFilesAndOutlastsEdits(t *testing.T) {
	file, err := load(t, `
[check]
ignore = ["growing"]
memory_percent = { warning = 50 }
disk_free = { warning = "2 GiB" }

[contexts.prod]
url = "http://mq"
check = { ignore = ["undersized"], memory_percent = { critical = 90 } }

[[check.queues]]
pattern = "^a"
backlog = { warning = 0 }
`)
	if err == nil {
		err = file.Add("dr", Context{URL: "http://dr"})
	}
	if err != nil {
		t.Fatal(err)
	}
	prod, _ := file.Access("prod", Context{})
	if c := prod.Check; !slices.Equal(c.Ignore, []string{"undersized", "growing"}) || c.MemoryPercent.Warning != nil ||
		*c.MemoryPercent.Critical != 90 || *c.DiskFree.Warning != 2<<30 || len(c.Queues) != 1 {
		t.Errorf("prod has %+v", c)
	}
	if dr, _ := file.Access("dr", Context{}); *dr.Check.MemoryPercent.Warning != 50 || len(dr.Check.Queues) != 1 {
		t.Errorf("dr has %+v", dr.Check)
	}
}

func TestAContextWithACheckTableMustNameAClusterInAnyWay(t *testing.T) {
	for cluster, loads := range map[string]bool{
		`url = "http://mq"`: true, `urls = ["http://mq"]`: true, `kube = "prod/mq"`: true, ``: false,
	} {
		if _, err := load(t, "[contexts.a]\ncheck.fail_on = 'notice'\n"+cluster); (err == nil) != loads {
			t.Errorf("with %q: %v", cluster, err)
		}
	}
}
