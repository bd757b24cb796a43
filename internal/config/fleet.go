package config

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/fault"
)

// Fleet says what `caulk serve` looks after. Repositories are named HOST/OWNER/NAME.
type Fleet struct {
	// Database gives a PostgreSQL URL. Without it the fleet is kept in SQLite.
	Database  Credential `yaml:"database"`
	Artifacts Bucket     `yaml:"artifacts"`
	Listen    string     `yaml:"listen"`
	Interval  Duration   `yaml:"interval"`
	// Jobs bounds each process's fixes, repairs and hunts at a time.
	Jobs          Count    `yaml:"jobs"`
	WorkerTimeout Duration `yaml:"worker_timeout"`
	Keep          Duration `yaml:"keep"`

	Registries    []Registry `yaml:"registries"`
	Organisations []string   `yaml:"organisations"`
	Repositories  []string   `yaml:"repositories"`
	Filter        `yaml:",inline"`
	Sources       []SourceRule `yaml:"sources"`
	Submodules    bool         `yaml:"submodules"`

	Severity     string `yaml:"severity"`
	Reachability bool   `yaml:"reachability"`
	KEV          string `yaml:"kev"`
	EPSS         string `yaml:"epss"`
	Caps         struct {
		Open      Count `yaml:"open"`
		PerHour   Count `yaml:"per_hour"`
		DailyCost Money `yaml:"daily_cost"`
	} `yaml:"caps"`
	Approval  string          `yaml:"approval"`
	RedoAfter *Duration       `yaml:"redo_after"`
	CI        CI              `yaml:"ci"`
	Notify    []Listener      `yaml:"notify"`
	Hunts     []ScheduledHunt `yaml:"hunts"`
}

// What waits for a person before it is pushed.
const (
	ApproveAll   = "all"
	ApproveModel = "model"
	ApproveNone  = "none"
)

// Bucket is an S3-compatible store. Without keys, the usual AWS variables and files are read.
type Bucket struct {
	// URL is ENDPOINT/BUCKET, and may go on with a prefix.
	URL       string     `yaml:"url"`
	Region    string     `yaml:"region"`
	AccessKey Credential `yaml:"access_key"`
	SecretKey Credential `yaml:"secret_key"`
}

// Registry is where shipped images are.
type Registry struct {
	Host string `yaml:"host"`
	// Repositories take the place of the catalogue.
	Repositories []string `yaml:"repositories"`
	Filter       `yaml:",inline"`
	// Latest is ByVersion or ByDate, unless a Tag is named.
	Latest   string `yaml:"latest"`
	Tag      string `yaml:"tag"`
	Platform string `yaml:"platform"`
}

// The ways to find the latest image.
const (
	ByVersion = "version"
	ByDate    = "date"
)

// Filter chooses names by pattern, in any letter case.
type Filter struct {
	Include []string `yaml:"include"`
	Exclude []string `yaml:"exclude"`
}

// Takes reports whether a name is included and not excluded.
func (f Filter) Takes(name string) bool {
	return (len(f.Include) == 0 || Matches(name, f.Include...)) && !Matches(name, f.Exclude...)
}

// Matches reports whether a name fits one of the patterns, in any letter case.
func Matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(name))
	})
}

// SourceRule maps images to a Repository, in which {name} stands for the last part of the image's name.
type SourceRule struct {
	Image      string `yaml:"image"`
	Repository string `yaml:"repository"`
}

// CI says how patient the fleet is with a pull request's checks.
type CI struct {
	Poll Duration `yaml:"poll"`
	// Start is how long checks may take to appear, and Timeout to end.
	Start   Duration `yaml:"start"`
	Timeout Duration `yaml:"timeout"`
	Retries *uint8   `yaml:"retries"`
	Rounds  *uint8   `yaml:"rounds"`
	// Logs are the CI servers whose links in a check may be followed.
	Logs []LogServer `yaml:"logs"`
}

// LogServer serves logs at the addresses that begin with URL.
type LogServer struct {
	URL string `yaml:"url"`
	// Authorization gives the whole value of that header.
	Authorization Credential `yaml:"authorization"`
}

// Listener is told what happens. Its address is a secret.
type Listener struct {
	Slack   Credential `yaml:"slack"`
	Webhook Credential `yaml:"webhook"`
	Secret  Credential `yaml:"secret"`
	Events  []string   `yaml:"events"`
}

// ScheduledHunt is a hunt in a repository's directory.
type ScheduledHunt struct {
	Repository string   `yaml:"repository"`
	Dir        string   `yaml:"dir"`
	Every      Duration `yaml:"every"`
	Time       Duration `yaml:"time"`
}

func (f *Fleet) fillDefaults() {
	const minute, hour, day = Duration(time.Minute), Duration(time.Hour), Duration(24 * time.Hour)
	f.Listen, f.Interval, f.Jobs, f.WorkerTimeout = cmp.Or(f.Listen, "127.0.0.1:8420"), cmp.Or(f.Interval, hour), cmp.Or(f.Jobs, 1), cmp.Or(f.WorkerTimeout, minute/2)
	f.Keep, f.Severity, f.Approval = cmp.Or(f.Keep, 90*day), cmp.Or(f.Severity, "low"), cmp.Or(strings.ToLower(f.Approval), ApproveModel)
	f.Caps.Open, f.Caps.PerHour, f.RedoAfter = cmp.Or(f.Caps.Open, 20), cmp.Or(f.Caps.PerHour, 10), cmp.Or(f.RedoAfter, new(day))
	f.CI.Poll, f.CI.Start, f.CI.Timeout = cmp.Or(f.CI.Poll, 2*minute), cmp.Or(f.CI.Start, 10*minute), cmp.Or(f.CI.Timeout, 6*hour)
	f.CI.Retries, f.CI.Rounds = cmp.Or(f.CI.Retries, new(uint8(2))), cmp.Or(f.CI.Rounds, new(uint8(3)))
	for i, r := range f.Registries {
		host := strings.TrimPrefix(strings.TrimPrefix(r.Host, "https://"), "http://")
		f.Registries[i].Host, f.Registries[i].Latest = strings.ToLower(strings.TrimRight(host, "/")), cmp.Or(strings.ToLower(r.Latest), ByVersion)
	}
	for i, h := range f.Hunts {
		f.Hunts[i].Dir, f.Hunts[i].Every, f.Hunts[i].Time = cmp.Or(h.Dir, "."), cmp.Or(h.Every, 7*day), cmp.Or(h.Time, 10*minute)
	}
}

func (o *Operator) settleFleet() error {
	f := &o.Fleet
	f.fillDefaults()
	f.KEV, f.EPSS = o.path(f.KEV), o.path(f.EPSS)
	o.locate(&f.Database, &f.Artifacts.AccessKey, &f.Artifacts.SecretKey)
	patterns := slices.Concat(f.Include, f.Exclude)
	for _, r := range f.Registries {
		if r.Host == "" || strings.ContainsAny(r.Host, "/@") || r.Latest != ByVersion && r.Latest != ByDate {
			return fault.Input("%s: each of fleet.registries needs a host, such as registry.example.com, and takes `latest: version`, `latest: date` or `tag: NAME`", o.File)
		}
		patterns = slices.Concat(patterns, r.Include, r.Exclude)
	}
	for _, rule := range f.Sources {
		patterns = append(patterns, rule.Image)
	}
	for i, l := range f.Notify {
		if l.Slack.IsSet() == l.Webhook.IsSet() {
			return fault.Input("%s: each of fleet.notify needs one of slack and webhook, such as `slack: {env: SLACK_URL}`", o.File)
		}
		o.locate(&f.Notify[i].Slack, &f.Notify[i].Webhook, &f.Notify[i].Secret)
	}
	for i, server := range f.CI.Logs {
		if !isWebAddress(server.URL) {
			return fault.Input("%s: each of fleet.ci.logs needs a url like https://ci.example.com/logs/", o.File)
		}
		o.locate(&f.CI.Logs[i].Authorization)
	}
	switch bad := slices.IndexFunc(patterns, func(pattern string) bool { return pattern == "" || !doublestar.ValidatePattern(pattern) }); {
	case bad >= 0:
		return fault.Input("%s: fleet: %q is not a valid pattern; write it like example.com/acme/*", o.File, patterns[bad])
	case !slices.Contains([]string{ApproveAll, ApproveModel, ApproveNone}, f.Approval):
		return fault.Input("%s: fleet.approval says what waits for a person before a push: all, model or none", o.File)
	case f.Artifacts.URL != "" && !isWebAddress(f.Artifacts.URL):
		return fault.Input("%s: fleet.artifacts needs a url like https://s3.example.com/BUCKET, with no login in it", o.File)
	case f.WorkerTimeout < Duration(5*time.Second):
		return fault.Input("%s: fleet.worker_timeout must be at least 5s, since workers report once a second", o.File)
	}
	return nil
}
