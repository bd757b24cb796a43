package run

// The files that several pipelines write, or that views read. docs/runs.md describes them.
const (
	// RequestFile holds what a run was asked to do.
	RequestFile = "request.json"
	// SourceFile is a run's copy of the source. All steps read the copy, so the user can go on working.
	SourceFile = "source.tar"
	// EventsFile has a line of JSON for each event, and EgressFile for each decision on a sandbox's connections.
	EventsFile = "events.jsonl"
	EgressFile = "egress.jsonl"

	ResultFile  = "result.json"
	SummaryFile = "summary.md"
	ProofFile   = "proof.json"
	// ChangeFile is a diff that is put to the proof. It ends as PatchFile if that holds, and else as CandidateFile.
	ChangeFile    = "change.diff"
	PatchFile     = "patch.diff"
	CandidateFile = "candidate.diff"
)
