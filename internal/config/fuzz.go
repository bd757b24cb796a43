package config

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Fuzz says how a project is built for hunting, and what is known about it.
type Fuzz struct {
	// Build follows the OSS-Fuzz convention. Its lines run as one script.
	Build []string `yaml:"build" json:"build,omitempty"`
	// Programs are command lines for programs in $OUT. The input file replaces
	// @@, or else comes on standard input.
	Programs []string `yaml:"programs" json:"programs,omitempty"`
	// Seeds and Dictionaries are paths, beside those that are found by their names.
	Seeds        []string `yaml:"seeds" json:"seeds,omitempty"`
	Dictionaries []string `yaml:"dictionaries" json:"dictionaries,omitempty"`
	// Focus names the harnesses, or their files, that get more of the time.
	Focus     []string   `yaml:"focus" json:"focus,omitempty"`
	KnownBugs []KnownBug `yaml:"known_bugs" json:"known_bugs,omitempty"`
}

func (f Fuzz) overlaid(top Fuzz) Fuzz {
	return Fuzz{
		Build: orElse(top.Build, f.Build), Programs: orElse(top.Programs, f.Programs), Focus: orElse(top.Focus, f.Focus),
		Seeds: orElse(top.Seeds, f.Seeds), Dictionaries: orElse(top.Dictionaries, f.Dictionaries),
		KnownBugs: append(slices.Clip(f.KnownBugs), top.KnownBugs...),
	}
}

// KnownBug describes a bug that a hunt should not count as news.
type KnownBug struct {
	ID       string `yaml:"id" json:"id,omitempty"`
	Function string `yaml:"function" json:"function,omitempty"`
	Kind     string `yaml:"kind" json:"kind,omitempty"`
	Reason   string `yaml:"reason" json:"reason,omitempty"`
	// Words is an entry that was written as plain text, naming a function or an ID.
	Words string `yaml:"-" json:"words,omitempty"`
}

// UnmarshalYAML also takes plain text.
func (k *KnownBug) UnmarshalYAML(node *yaml.Node) error {
	type fields KnownBug
	if node.Kind == yaml.ScalarNode {
		k.Words = strings.TrimSpace(node.Value)
	} else if err := node.Decode((*fields)(k)); err != nil {
		return err
	}
	if k.Words == "" && k.ID == "" && k.Function == "" {
		return atLine(node, errors.New("a known bug needs `function:` or `id:`, and may have `kind:` and `reason:`"))
	}
	return nil
}

// Source says where a drop-in target's code lives.
type Source struct {
	// URL is a git repository, or a directory relative to the target.
	URL string `yaml:"url" json:"url"`
	Ref string `yaml:"ref" json:"ref,omitempty"`
}

// UnmarshalYAML also takes "URL" and "URL#REF".
func (s *Source) UnmarshalYAML(node *yaml.Node) error {
	type fields Source
	if node.Kind == yaml.ScalarNode {
		s.URL, s.Ref, _ = strings.Cut(strings.TrimSpace(node.Value), "#")
	} else if err := node.Decode((*fields)(s)); err != nil {
		return err
	}
	if s.URL == "" {
		return atLine(node, errors.New("source needs `url:`, a git repository or a directory, and may have `ref:`"))
	}
	return nil
}
