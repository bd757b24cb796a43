package store

import (
	"context"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// Kind tells the things apart that the fleet looks at in each cycle.
type Kind string

// The kinds. A registry lists images, and an organisation repositories.
const (
	Registry     Kind = "registry"
	Organisation Kind = "organisation"
	Image        Kind = "image"
	Repository   Kind = "repository"
)

// The origins of subjects that no registry or organisation lists.
const (
	Named  = "settings"
	Mapped = "image"
)

// Ref names a subject.
type Ref struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// Subject is one, with what its last look showed.
type Subject struct {
	Ref
	Origin string `json:"origin"`
	// Repository is an image's source, or the repository itself.
	Repository string `json:"repository,omitempty"`
	// Trouble is why the last Failures looks have failed.
	Trouble  string `json:"trouble,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Stale means that a repository must be scanned again, though it has not changed.
	Stale bool `json:"-"`
	Look
}

// Look is what a scan leaves, besides findings.
type Look struct {
	// Version is an image's tag or a repository's default branch, and Digest its digest or commit.
	Version string    `json:"version,omitempty"`
	Digest  string    `json:"digest,omitempty"`
	Scanned time.Time `json:"scanned,omitzero"`
	// Asked is when the forge last told a repository's default branch.
	Asked time.Time `json:"asked,omitzero"`
	// Mapping says how an image's source was found, or why it was not.
	Mapping string `json:"mapping,omitempty"`
	// Clues are the sources that an image names, the most trusted first.
	Clues []Clue `json:"clues,omitempty"`
	// Dates are when an image's tags were made, where the latest is found by date.
	Dates      map[string]time.Time `json:"dates,omitempty"`
	NotChecked []Gap                `json:"not_checked,omitempty"`
	// Skipped says why it is left alone.
	Skipped string `json:"skipped,omitempty"`
}

// Gap is a file that a scan could not check.
type Gap struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func (g Gap) String() string { return g.Path + ": " + g.Reason }

// GapsOf keeps the first of a scan's.
func GapsOf(files []scan.NotChecked) (gaps []Gap) {
	const most = 20
	for _, file := range files[:min(len(files), most)] {
		gaps = append(gaps, Gap{text.Shorten(file.Path, 200), text.Shorten(file.Reason, 300)})
	}
	return gaps
}

// Clue is an address that an image gives for its source.
type Clue struct {
	By      string `json:"by"`
	Address string `json:"address"`
}

const subjectColumns = `SELECT kind, name, origin, repository, trouble, failures, stale, detail FROM subjects `

func subjectFields(s *Subject) []any {
	return []any{&s.Kind, &s.Name, &s.Origin, &s.Repository, &s.Trouble, &s.Failures, &s.Stale, fromJSON{&s.Look}}
}

// Subject reads one.
func (s *Store) Subject(ctx context.Context, r Ref) (Subject, error) {
	return one(ctx, s, subjectFields, subjectColumns+`WHERE kind = $1 AND name = $2`, string(r.Kind), r.Name)
}

// Subjects lists those of a kind.
func (s *Store) Subjects(ctx context.Context, kind Kind) ([]Subject, error) {
	return list(ctx, s, subjectFields, subjectColumns+`WHERE kind = $1 ORDER BY name`, string(kind))
}

// ImagesOf lists the images that are built from a repository.
func (s *Store) ImagesOf(ctx context.Context, repository string) ([]Subject, error) {
	return list(ctx, s, subjectFields, subjectColumns+`WHERE repository = $1 AND kind = 'image' ORDER BY name`, repository)
}

// Problems lists the subjects that are in trouble, and the images that have no source.
func (s *Store) Problems(ctx context.Context) ([]Subject, error) {
	return list(ctx, s, subjectFields, subjectColumns+`WHERE trouble <> '' OR kind = 'image' AND repository = '' AND detail <> '{}' ORDER BY kind, name`)
}

// Add makes a subject known, and due. A repository that an image led to keeps a firmer origin.
func (s *Store) Add(ctx context.Context, r Ref, origin string) error {
	repository := ""
	if r.Kind == Repository {
		repository = r.Name
	}
	return s.exec(ctx, `INSERT INTO subjects (kind, name, origin, repository, due) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (kind, name) DO UPDATE SET origin = excluded.origin WHERE subjects.origin = 'image' AND excluded.origin <> 'image'`,
		string(r.Kind), r.Name, origin, repository, millis(time.Now()))
}

// Enlist makes names the subjects of a kind that an origin lists. The rest are left with no origin.
func (s *Store) Enlist(ctx context.Context, kind Kind, origin string, names []string) error {
	known, err := list(ctx, s, itself[string], `SELECT name FROM subjects WHERE origin = $1 AND kind = $2`, origin, string(kind))
	gone := make(map[string]bool, len(known))
	for _, name := range known {
		gone[name] = true
	}
	var added []string
	for _, name := range names {
		if _, isKnown := gone[name]; !isKnown {
			added = append(added, name)
		}
		gone[name] = false
	}
	if err != nil {
		return err
	}
	for names := range slices.Chunk(added, batch) {
		if err := s.Atomically(ctx, func(tx *Store) error {
			for _, name := range names {
				if err := tx.Add(ctx, Ref{kind, name}, origin); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	for _, name := range known {
		if gone[name] && err == nil {
			err = s.drop(ctx, Ref{kind, name})
		}
	}
	return err
}

// batch bounds a transaction, since SQLite serves nobody else meanwhile.
const batch = 500

func (s *Store) drop(ctx context.Context, r Ref) error {
	switch r.Kind {
	case Repository: // an image or a pull request may still need it, which its next look decides
		return s.exec(ctx, `UPDATE subjects SET origin = 'image', due = $1 WHERE kind = 'repository' AND name = $2`, millis(time.Now()), r.Name)
	case Registry, Organisation:
		if err := s.Enlist(ctx, map[Kind]Kind{Registry: Image, Organisation: Repository}[r.Kind], r.Name, nil); err != nil {
			return err
		}
	case Image:
	}
	return s.Forget(ctx, r)
}

// Forget removes a subject and its findings. Its changes stay.
func (s *Store) Forget(ctx context.Context, r Ref) error {
	return s.Atomically(ctx, func(tx *Store) error {
		for _, table := range []string{"subjects", "inventories"} {
			if err := tx.exec(ctx, `DELETE FROM `+table+` WHERE kind = $1 AND name = $2`, string(r.Kind), r.Name); err != nil {
				return err
			}
		}
		return tx.dropFindings(ctx, r)
	})
}

// SaveLook keeps what a look at a subject showed.
func (s *Store) SaveLook(ctx context.Context, subject Subject) error {
	return s.exec(ctx, `UPDATE subjects SET repository = $1, detail = $2 WHERE kind = $3 AND name = $4`, subject.Repository, toJSON(subject.Look), string(subject.Kind), subject.Name)
}

// SetStale says whether a repository must be scanned again.
func (s *Store) SetStale(ctx context.Context, r Ref, stale bool) error {
	return s.exec(ctx, `UPDATE subjects SET stale = $1 WHERE kind = $2 AND name = $3`, bit(stale), string(r.Kind), r.Name)
}

// SetTrouble keeps why a look failed, or with "" that it did not.
func (s *Store) SetTrouble(ctx context.Context, r Ref, trouble string, failures int) error {
	return s.exec(ctx, `UPDATE subjects SET trouble = $1, failures = $2 WHERE kind = $3 AND name = $4`, plain(trouble), failures, string(r.Kind), r.Name)
}

// Wake makes a subject due at a time, unless it is due sooner. It reports whether that changed anything.
func (s *Store) Wake(ctx context.Context, r Ref, at time.Time) (bool, error) {
	return s.affects(ctx, `UPDATE subjects SET due = $1 WHERE kind = $2 AND name = $3 AND (due = 0 OR due > $1)`, millis(at), string(r.Kind), r.Name)
}

// WakeAll makes every subject due.
func (s *Store) WakeAll(ctx context.Context, at time.Time) error {
	return s.exec(ctx, `UPDATE subjects SET due = $1 WHERE due = 0 OR due > $1`, millis(at))
}

// Due is a subject whose time has come.
type Due struct {
	Ref
	At time.Time
}

// TakeDue returns some that are due, which then no longer are. It belongs in the transaction that queues them.
func (s *Store) TakeDue(ctx context.Context, now time.Time) ([]Due, error) {
	due, err := list(ctx, s, func(d *Due) []any { return []any{&d.Kind, &d.Name, fromMillis{&d.At}} },
		`SELECT kind, name, due FROM subjects WHERE due > 0 AND due <= $1 ORDER BY due DESC LIMIT $2`, millis(now), batch)
	for i := 0; i < len(due) && err == nil; i++ {
		err = s.exec(ctx, `UPDATE subjects SET due = 0 WHERE kind = $1 AND name = $2`, string(due[i].Kind), due[i].Name)
	}
	return due, err
}

// AnyDue reports whether a subject is due.
func (s *Store) AnyDue(ctx context.Context, now time.Time) (bool, error) {
	found, err := list(ctx, s, itself[int], `SELECT 1 FROM subjects WHERE due > 0 AND due <= $1 LIMIT 1`, millis(now))
	return len(found) > 0, err
}
