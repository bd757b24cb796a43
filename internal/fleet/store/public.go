package store

import "time"

// PublicChange is what commands and routes show of a change. The reconciler's own notes stay out, and so stay free to change.
type PublicChange struct {
	ID         int64     `json:"id"`
	Repository string    `json:"repository"`
	State      State     `json:"state"`
	Urgency    int64     `json:"urgency"`
	Created    time.Time `json:"created"`
	Since      time.Time `json:"since"`
	Reason     string    `json:"reason,omitempty"`

	Fix    *PublicFix  `json:"fix,omitempty"`
	Pull   *PublicPull `json:"pull,omitempty"`
	Others []string    `json:"others,omitempty"`
	CI     PublicCI    `json:"ci,omitzero"`
}

// PublicFix is that part of a Fix.
type PublicFix struct {
	Title   string `json:"title"`
	Diff    string `json:"diff"`
	Base    string `json:"base"`
	ByModel bool   `json:"by_model,omitempty"`
	Draft   bool   `json:"draft,omitempty"`
}

// PublicPull is that part of a Pull.
type PublicPull struct {
	Number    int       `json:"number"`
	URL       string    `json:"url"`
	Branch    string    `json:"branch"`
	Head      string    `json:"head"`
	Opened    time.Time `json:"opened"`
	Ended     time.Time `json:"ended,omitzero"`
	TakenOver bool      `json:"taken_over,omitempty"`
}

// PublicCI is that part of CI.
type PublicCI struct {
	Rounds int      `json:"rounds,omitempty"`
	Story  []string `json:"story,omitempty"`
}

// Public returns what may be shown.
func (c Change) Public() PublicChange {
	public := PublicChange{
		ID: c.ID, Repository: c.Repository, State: c.State, Urgency: c.Urgency, Created: c.Created, Since: c.Since, Reason: c.Reason,
		Others: c.Others, CI: PublicCI{c.CI.Rounds, c.CI.Story},
	}
	if f := c.Fix; f != nil {
		public.Fix = &PublicFix{f.Title, f.Diff, f.Base, f.ByModel, f.Draft}
	}
	if p := c.Pull; p != nil {
		public.Pull = &PublicPull{p.Number, p.URL, p.Branch, p.Head, p.Opened, p.Ended, p.TakenOver}
	}
	return public
}

// PublicSubject is likewise for a subject.
type PublicSubject struct {
	Ref
	Repository string    `json:"repository,omitempty"`
	Trouble    string    `json:"trouble,omitempty"`
	Version    string    `json:"version,omitempty"`
	Digest     string    `json:"digest,omitempty"`
	Scanned    time.Time `json:"scanned,omitzero"`
	Mapping    string    `json:"mapping,omitempty"`
	NotChecked []Gap     `json:"not_checked,omitempty"`
	Skipped    string    `json:"skipped,omitempty"`
}

// Public returns what may be shown.
func (s Subject) Public() PublicSubject {
	return PublicSubject{s.Ref, s.Repository, s.Trouble, s.Version, s.Digest, s.Scanned, s.Mapping, s.NotChecked, s.Skipped}
}

// Public returns what may be shown of each.
func Public[T interface{ Public() P }, P any](all []T) []P {
	public := make([]P, len(all))
	for i, one := range all {
		public[i] = one.Public()
	}
	return public
}
