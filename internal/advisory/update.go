package advisory

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
)

// The names of the sources.
const (
	SourceAuto   = "auto"
	SourceOSV    = "osv"
	SourceVulnDB = "go-vulndb"
	sourceImport = "import"
)

const (
	originFile      = "origin.json"
	originFormat    = 1
	refreshInterval = 24 * time.Hour
	retryInterval   = time.Hour
)

// Sources says where records come from.
type Sources struct {
	// Name is SourceOSV, SourceVulnDB, or SourceAuto for the first that answers.
	// Empty stays with the source of the stored records.
	Name string
	// URL is a mirror of OSV's bulk export; empty for OSV itself.
	URL string
}

// Origin says where an ecosystem's stored records came from.
type Origin struct {
	Format int    `json:"format"`
	Source string `json:"source"`
	// Location is a URL without its login, a module version or a path.
	Location string    `json:"location"`
	Checked  time.Time `json:"checked"`
	Failed   time.Time `json:"failed,omitzero"`
	// Fallback means that Source stood in for one that did not answer.
	Fallback     bool   `json:"fallback,omitempty"`
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
}

// A fetcher writes an archive to w, or returns errUnchanged if have is current.
type fetcher func(ctx context.Context, w io.Writer, have Origin) (Origin, error)

var errUnchanged = errors.New("unchanged")

// origin returns the zero Origin if there are no stored records.
func (l *Library) origin(ecosystem string) Origin {
	var origin Origin
	dir := filepath.Join(l.Dir, ecosystem)
	if child(dir, archiveName) == "" || disk.ReadJSON(filepath.Join(dir, originFile), &origin) != nil {
		return Origin{}
	}
	return origin
}

// refresh fetches missing records, and looks for newer ones once a day.
// Imported records are the operator's to update.
func (l *Library) refresh(ctx context.Context, ecosystem string) error {
	if !l.origin(ecosystem).isDue() {
		return nil
	}
	// Of the scans that start together, one fetches, and the rest find that done.
	lock, err := l.lock(ctx, ecosystem)
	if err != nil {
		return l.makeDo(ctx, ecosystem, err)
	}
	defer lock.Release()
	origin := l.origin(ecosystem)
	if !origin.isDue() {
		return nil
	}
	if _, err = l.update(ctx, ecosystem); err == nil {
		return nil
	}
	if err = l.makeDo(ctx, ecosystem, err); err == nil {
		origin.Failed = time.Now().UTC()
		_ = disk.WriteJSON(filepath.Join(l.Dir, ecosystem, originFile), origin) // at worst, the next run tries again
	}
	return err
}

func (o Origin) isDue() bool {
	return o.Source != sourceImport && time.Since(o.Checked) >= refreshInterval && time.Since(o.Failed) >= retryInterval
}

// makeDo turns a failed update into a warning, if there are stored records.
func (l *Library) makeDo(ctx context.Context, ecosystem string, err error) error {
	if ctx.Err() != nil || child(filepath.Join(l.Dir, ecosystem), archiveName) == "" {
		return err
	}
	l.Emit.Warnf("using the stored %s advisories, since they could not be updated: %v", ecosystem, err)
	return nil
}

// lock must be held to replace an ecosystem's records.
func (l *Library) lock(ctx context.Context, ecosystem string) (disk.Lock, error) {
	if ecosystem == "" || strings.HasPrefix(ecosystem, ".") || strings.ContainsAny(ecosystem, "/\\\x00") {
		return disk.Lock{}, fault.Input("%q is not the name of an OSV ecosystem; use one like Go", ecosystem)
	}
	if err := disk.MkdirUnversioned(l.Dir); err != nil {
		return disk.Lock{}, err
	}
	return disk.WaitLock(ctx, filepath.Join(l.Dir, "."+ecosystem+".lock"))
}

// Update fetches an ecosystem's records if they changed, and reports whether they did.
func (l *Library) Update(ctx context.Context, ecosystem string) (bool, error) {
	lock, err := l.lock(ctx, ecosystem)
	if err != nil {
		return false, err
	}
	defer lock.Release()
	return l.update(ctx, ecosystem)
}

func (l *Library) update(ctx context.Context, ecosystem string) (bool, error) {
	osv := func(ctx context.Context, w io.Writer, have Origin) (Origin, error) {
		return fetchExport(ctx, w, have, l.Sources.URL, ecosystem, l.Emit)
	}
	have, name := l.origin(ecosystem), strings.ToLower(l.Sources.Name)
	if name == "" && l.Sources.URL == "" && have.Source == SourceVulnDB && !have.Fallback {
		name = SourceVulnDB
	}
	switch {
	case name == SourceVulnDB && ecosystem == Go:
		return l.replace(ctx, ecosystem, "fetch Go advisories from "+vulnDBModule, fetchVulnDB)
	case name == SourceVulnDB:
		return false, fmt.Errorf("%w for %s: the source %s has only Go's", ErrNoData, ecosystem, SourceVulnDB)
	case name != "" && name != SourceAuto && name != SourceOSV:
		return false, fault.Input("there is no advisory source %q; use auto, osv or go-vulndb", name)
	}
	changed, err := l.replace(ctx, ecosystem, "fetch "+ecosystem+" advisories from OSV", osv)
	// Falling back would swap records that have severities for ones that have none.
	mayFallBack := have.Source != SourceOSV && (name == SourceAuto || name == "" && l.Sources.URL == "")
	if err == nil || ctx.Err() != nil || !mayFallBack || errors.Is(err, ErrNoData) || ecosystem != Go && fault.IsInput(err) {
		return changed, err
	}
	if ecosystem != Go {
		// What can be checked without OSV still should be.
		return false, fmt.Errorf("%w for %s: %s", ErrNoData, ecosystem, err.Error())
	}
	l.Emit.Warnf("falling back on %s, whose records have no severities: %v", vulnDBModule, err)
	return l.replace(ctx, ecosystem, "fetch Go advisories from "+vulnDBModule, func(ctx context.Context, w io.Writer, have Origin) (Origin, error) {
		origin, err := fetchVulnDB(ctx, w, have)
		origin.Fallback = true
		return origin, err
	})
}

// replace swaps in new records only once they are whole and indexed.
func (l *Library) replace(ctx context.Context, ecosystem, step string, fetch fetcher) (changed bool, err error) {
	dir := filepath.Join(l.Dir, ecosystem)
	disk.SweepPartials(dir)
	archive, err := disk.Partial(dir)
	if err != nil {
		return false, err
	}
	defer disk.Discard(archive)
	var origin Origin
	err = l.Emit.Step(step, func() (string, error) {
		origin, err = fetch(ctx, archive, l.origin(ecosystem))
		if changed = err == nil; errors.Is(err, errUnchanged) {
			return "unchanged", nil
		}
		return "", err
	})
	if err == nil && changed {
		err = l.install(ctx, archive, ecosystem, origin)
	}
	if err != nil {
		return false, err
	}
	origin.Format, origin.Checked, origin.Failed = originFormat, time.Now().UTC(), time.Time{}
	return changed, disk.WriteJSON(filepath.Join(dir, originFile), origin)
}

func (l *Library) install(ctx context.Context, archive *os.File, ecosystem string, origin Origin) error {
	path := filepath.Join(l.Dir, ecosystem, archiveName)
	if err := l.index(ctx, archive, path, ecosystem); err != nil {
		// Not wrapped: a bad download is neither the user's fault nor an absence of data.
		return fmt.Errorf("keeping the stored advisories; %s is unusable: %s", origin.Location, err.Error())
	}
	return disk.Commit(archive, path)
}

// Status describes the stored records of one ecosystem.
type Status struct {
	Snapshot
	Source   string    `json:"source"`
	Location string    `json:"location"`
	Checked  time.Time `json:"checked,omitzero"`
}

// Ecosystems lists the ecosystems that have stored records.
func (l *Library) Ecosystems() []string {
	archives, _ := fs.Glob(os.DirFS(l.Dir), "*/"+archiveName)
	for i, archive := range archives {
		archives[i] = filepath.Dir(archive)
	}
	return archives
}

// Fetched reports whether an ecosystem's stored records came from a source, not an import.
func (l *Library) Fetched(ecosystem string) bool { return l.origin(ecosystem).Source != sourceImport }

// Status describes every ecosystem that has stored records.
func (l *Library) Status(ctx context.Context) ([]Status, error) {
	statuses := []Status{}
	for _, ecosystem := range l.Ecosystems() {
		index, err := l.openIndex(ctx, ecosystem)
		if err != nil {
			return nil, err
		}
		origin := l.origin(ecosystem)
		statuses = append(statuses, Status{index.Snapshot, origin.Source, origin.Location, origin.Checked})
		index.close()
	}
	return statuses, nil
}
