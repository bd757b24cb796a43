package source

// Harness is a generated fuzz target.
type Harness struct {
	// Path is the new file, and Code its content.
	Path, Code string
	// Support holds the further files to create or extend, by path.
	Support map[string]string
	// Body is the C or C++ source file that has the function, if the harness only declares it.
	Body string
	// Notes say what the reader should check.
	Notes []string
}

// Function is something that --harness can name.
type Function struct {
	// Name is qualified as its language does it.
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Public means that it is part of the project's interface.
	Public bool `json:"-"`
	// Harness writes the function's harness, or says why it cannot be called safely.
	Harness func() (Harness, error) `json:"-"`
}
