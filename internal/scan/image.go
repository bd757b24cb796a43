package scan

// Image describes the image that a result is of.
type Image struct {
	Name string `json:"name"`
	// Digest is that of the manifest.
	Digest   string `json:"digest"`
	Platform string `json:"platform"`
	// OS is the distribution and its release, such as "Debian:12".
	OS string `json:"os,omitempty"`
}
