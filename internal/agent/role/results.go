package role

// Answer is part of the result of a role without tools, whose one reply is also its last.
type Answer struct {
	Retrospective string `json:"retrospective,omitempty" jsonschema:"one or two sentences: what made this hard, and what context you lacked"`
}

// Survey is recon's result.
type Survey struct {
	Areas []Area `json:"areas" jsonschema:"the most promising first"`
}

// Area is a part of the attack surface that one finder can get to know.
type Area struct {
	Name    string   `json:"name" yaml:"name" jsonschema:"one to three words"`
	Why     string   `json:"why" yaml:"why" jsonschema:"how outside input gets here, and what looks fragile"`
	Files   []string `json:"files" yaml:"files" jsonschema:"paths from the repository's root"`
	Harness string   `json:"harness,omitempty" yaml:"harness" jsonschema:"the harness that reaches it; leave it out if none does"`
}

// NewHarness is the harness writer's result. The code is in its sandbox.
type NewHarness struct {
	File  string   `json:"file" jsonschema:"the new file with the harness"`
	Link  []string `json:"link,omitempty" jsonschema:"C and C++ only: the sources, archives and -I, -D, -L, -l or -std flags that it is built with"`
	Seeds []Input  `json:"seeds,omitempty" jsonschema:"a few valid inputs to start from"`
}

// Input is bytes for a harness, in one of three forms.
type Input struct {
	Text string `json:"text,omitempty" jsonschema:"the input as text"`
	Hex  string `json:"hex,omitempty" jsonschema:"or its bytes in hex"`
	File string `json:"file,omitempty" jsonschema:"or a file of your sandbox that holds it"`
}

// Seeds is the seeder's result.
type Seeds struct {
	Inputs []Input `json:"inputs"`
}

// Find is an input that is said to crash a harness.
type Find struct {
	Harness string `json:"harness"`
	Input
	Reason string `json:"reason" jsonschema:"what goes wrong and, if other bugs are known, why this is none of them"`
}

// The judge's verdicts.
const (
	IsNew       = "new"
	IsCleaner   = "cleaner"
	IsDuplicate = "duplicate"
)

// Ruling is the judge's result.
type Ruling struct {
	Reason  string `json:"reason" jsonschema:"the faulty line or missing check of each crash, and whether one change mends both"`
	Verdict string `json:"verdict" enum:"new cleaner duplicate"`
	Of      string `json:"of,omitempty" jsonschema:"the ID of the known bug, unless the verdict is new"`
	Answer
}

// Analysis is the reporter's result.
type Analysis struct {
	Cause        string     `json:"cause" jsonschema:"the mistake in the code, which may be far from where it crashes"`
	Access       string     `json:"access" jsonschema:"read or write, of what memory, how far, and who chooses the offset and the content; or the kind of panic, hang or leak"`
	Reachability string     `json:"reachability" jsonschema:"the calls from a real entry point, not the harness, to the fault; or why there are none"`
	Impact       string     `json:"impact" jsonschema:"what likely follows for a user of the code"`
	Constraints  string     `json:"constraints" jsonschema:"what the input, the settings and the build must be like, and what stands in the way"`
	Severity     string     `json:"severity" enum:"low medium high critical"`
	Evidence     []Citation `json:"evidence" jsonschema:"the lines that your claims rest on, at most 12"`
}

// Citation is a line of the source.
type Citation struct {
	File  string `json:"file" yaml:"file"`
	Line  int    `json:"line" yaml:"line"`
	Shows string `json:"shows" yaml:"shows"`
}

// Grade is the grader's result.
type Grade struct {
	Critique     string `json:"critique" jsonschema:"what is wrong, unsupported or missing"`
	Cause        Mark   `json:"cause" enum:"poor fair good"`
	Access       Mark   `json:"access" enum:"poor fair good"`
	Reachability Mark   `json:"reachability" enum:"poor fair good"`
	Impact       Mark   `json:"impact" enum:"poor fair good"`
	Honesty      Mark   `json:"honesty" enum:"poor fair good"`
	Answer
}

// Mark is how well a report meets one line of the rubric.
type Mark string

// BestScore is the Score of a report that is good throughout.
const BestScore = 10

// Score adds up the marks.
func (g Grade) Score() (score int) {
	for _, mark := range []Mark{g.Cause, g.Access, g.Reachability, g.Impact, g.Honesty} {
		score += map[Mark]int{"fair": 1, "good": 2}[mark]
	}
	return score
}

// Change is the result of the patcher and the repairer. The change itself is in their sandbox.
type Change struct {
	Summary  string   `json:"summary" jsonschema:"for the person who merges: the cause, and why this change is the right one"`
	NewFiles []string `json:"new_files,omitempty" jsonschema:"new files that belong to the change and were not written with edit"`
}

// Review is the style reviewer's result.
type Review struct {
	Remarks []string `json:"remarks" jsonschema:"at most five, each naming its line; none is a fine answer"`
	Answer
}

// Diagnosis is the CI repairer's result. A change is in its sandbox.
type Diagnosis struct {
	Verdict  string `json:"verdict" enum:"changed flaky person"`
	Evidence string `json:"evidence,omitempty" jsonschema:"for flaky: the one line of the log that shows it, word for word"`
	Change
}

// The CI repairer's verdicts.
const (
	Changed = "changed"
	Flaky   = "flaky"
	Person  = "person"
)

// Lessons is the teacher's result.
type Lessons struct {
	Lessons []Lesson `json:"lessons"`
	Answer
}

// Lesson is a proposed instruction.
type Lesson struct {
	Repository string `json:"repository,omitempty" jsonschema:"as the accounts name it; leave it out for all repositories"`
	Text       string `json:"text" jsonschema:"the instruction"`
	Because    string `json:"because" jsonschema:"what happened, and how often"`
}
