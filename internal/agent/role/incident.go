package role

// The outcomes of an incident.
const (
	Worked    = "worked"
	Attempted = "attempted"
	RuledOut  = "ruled-out"
)

// The effects that a replay can show.
const (
	Discloses = "discloses"
	Reflects  = "reflects"
	Breaks    = "breaks"
)

// Incident is the hunter's result. It names lines of the logs as FILE:LINE.
type Incident struct {
	Title    string   `json:"title" yaml:"title" jsonschema:"one line: what was done, through what"`
	Outcome  string   `json:"outcome" yaml:"outcome" enum:"worked attempted ruled-out" jsonschema:"attempted is an attack that came to nothing, and ruled-out a lead that is no attack"`
	Clients  []string `json:"clients" yaml:"clients" jsonschema:"the addresses behind it, each with a line in the timeline"`
	Timeline []Moment `json:"timeline" yaml:"timeline" jsonschema:"the evidence, at most 30 lines"`
	Account  string   `json:"account" yaml:"account" jsonschema:"what happened, and why you hold that it worked, failed or is harmless"`

	Fault    *Citation `json:"fault,omitempty" yaml:"fault" jsonschema:"if it worked: the faulty line of the source"`
	Reached  string    `json:"reached,omitempty" yaml:"reached" jsonschema:"if it worked: the data or powers that it got"`
	Requests []Resent  `json:"requests,omitempty" yaml:"requests" jsonschema:"if it worked: at most 10 logged requests to replay in order, of which the last shows the effect"`
	Effect   string    `json:"effect,omitempty" yaml:"effect" enum:"discloses reflects breaks" jsonschema:"the answer holds private data, holds the request's markup unescaped, or is a server error"`
	Marker   string    `json:"marker,omitempty" yaml:"marker" jsonschema:"text of the answer that shows it: for reflects, and for discloses if your task lists no private data"`
	Control  string    `json:"control,omitempty" yaml:"control" jsonschema:"the path and query of a harmless request to the same handler, which stands in for the last"`
	Response []string  `json:"response,omitempty" yaml:"response" jsonschema:"steps for the people who respond, beyond the usual ones"`
}

// Moment is a line of the logs, with what it shows.
type Moment struct {
	Line  string `json:"line" yaml:"line" jsonschema:"FILE:LINE"`
	Shows string `json:"shows" yaml:"shows"`
}

// Resent is a logged request.
type Resent struct {
	Line string `json:"line" yaml:"line" jsonschema:"FILE:LINE"`
	Body string `json:"body,omitempty" yaml:"body" jsonschema:"only for a request that had a body which the log lacks"`
}
