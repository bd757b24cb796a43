package config

// ImageBuild says how one image is built. Paths are the tree's.
type ImageBuild struct {
	Dockerfile string `yaml:"file" json:"file"`
	// Context is the Dockerfile's directory unless it is set.
	Context  string            `yaml:"context" json:"context,omitempty"`
	Target   string            `yaml:"target" json:"target,omitempty"`
	Platform string            `yaml:"platform" json:"platform,omitempty"`
	Args     map[string]string `yaml:"args" json:"args,omitempty"`
}
