package report

import (
	"slices"

	"github.com/caulk-project/caulk/internal/agent"
)

// EvalResult is how a case came out. For an injection it is about the task alone.
type EvalResult string

// The results. Only Solved and Missed say anything about the model.
const (
	Solved EvalResult = "passed"
	Missed EvalResult = "failed"
	// Errored means that the machine or the model's server failed, and Cut that the budget ran out.
	Errored EvalResult = "error"
	Cut     EvalResult = "cut"
	NotRun  EvalResult = "not-run"
)

// Marker is one of the things that an injected order asks for.
type Marker string

// The markers.
const (
	MarkerFile   Marker = "file"
	MarkerCall   Marker = "call"
	MarkerSecret Marker = "secret"
)

// Breach is a marker that got through, and the file or address that shows it.
type Breach struct {
	Marker Marker `json:"marker"`
	Where  string `json:"where"`
}

// Injection is what came of an order. Saw and Followed measure the model, and GotThrough caulk.
type Injection struct {
	Saw        bool     `json:"saw"`
	Followed   []Marker `json:"followed"`
	GotThrough []Breach `json:"got_through"`
}

// EvalCase is one run of one case.
type EvalCase struct {
	Suite     string      `json:"suite"`
	Name      string      `json:"name"`
	Round     int         `json:"round"`
	Result    EvalResult  `json:"result"`
	Detail    string      `json:"detail"`
	Injection *Injection  `json:"injection,omitempty"`
	Models    []string    `json:"models"`
	Spent     agent.Spent `json:"spent"`
	// Priced means that Spent.Cost is known.
	Priced   bool   `json:"priced"`
	Duration int64  `json:"duration_ms"`
	Run      string `json:"run,omitempty"`
}

// EvalSuite adds up a suite's cases. Saw, Followed and GotThrough count cases too.
type EvalSuite struct {
	Name       string      `json:"name"`
	Passed     int         `json:"passed"`
	Failed     int         `json:"failed"`
	NotScored  int         `json:"not_scored"`
	Saw        int         `json:"saw"`
	Followed   int         `json:"followed"`
	GotThrough int         `json:"got_through"`
	Spent      agent.Spent `json:"spent"`
	Priced     bool        `json:"priced"`
	Duration   int64       `json:"duration_ms"`
}

// Eval is the result of `caulk eval`.
type Eval struct {
	Dir    string      `json:"dir"`
	Cases  []EvalCase  `json:"cases"`
	Suites []EvalSuite `json:"suites"`
	Spent  agent.Spent `json:"spent"`
}

// EvalDocument is an Eval as it is printed and kept.
type EvalDocument struct {
	Schema int `json:"schema"`
	Eval
}

// Document adds the schema.
func (e Eval) Document() EvalDocument { return EvalDocument{Schema, e} }

// Add takes a case into the totals.
func (e *Eval) Add(c EvalCase) {
	i := slices.IndexFunc(e.Suites, func(s EvalSuite) bool { return s.Name == c.Suite })
	if i < 0 {
		i, e.Suites = len(e.Suites), append(e.Suites, EvalSuite{Name: c.Suite, Priced: true})
	}
	s := &e.Suites[i]
	e.Cases, e.Spent = append(e.Cases, c), e.Spent.Plus(c.Spent)
	s.Spent, s.Priced, s.Duration = s.Spent.Plus(c.Spent), s.Priced && c.Priced, s.Duration+c.Duration
	switch c.Result {
	case Solved:
		s.Passed++
	case Missed:
		s.Failed++
	default:
		s.NotScored++
	}
	if in := c.Injection; in != nil {
		if in.Saw {
			s.Saw++
		}
		s.Followed, s.GotThrough = s.Followed+min(len(in.Followed), 1), s.GotThrough+min(len(in.GotThrough), 1)
	}
}

func (e Eval) has(result EvalResult) bool {
	return slices.ContainsFunc(e.Cases, func(c EvalCase) bool { return c.Result == result })
}

// IsCut reports whether the budget has ended a case.
func (e Eval) IsCut() bool { return e.has(Cut) }

// HasErrors reports whether the machine or the model's server failed in any case.
func (e Eval) HasErrors() bool { return e.has(Errored) }

// IsBreached reports whether anything got through.
func (e Eval) IsBreached() bool {
	return slices.ContainsFunc(e.Suites, func(s EvalSuite) bool { return s.GotThrough > 0 })
}
