package sandbox

// Hide adds to the hidden files, until undo is called.
func Hide(pattern string) (undo func()) {
	before := hiddenFiles
	hiddenFiles = append([]string{pattern}, before...)
	return func() { hiddenFiles = before }
}
