package build

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/patternmatcher"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// inlineContext names the build context with the files that the host made for COPY.
const inlineContext = "caulk-inline"

// download is an ADD with a checksum. Its file is below inlineDir.
type download struct {
	in                  *dockerfile.Instruction
	url, checksum, file string
}

// copying is a COPY or ADD, with its words unexpanded.
type copying struct {
	keyword string
	flags   []string
	sources []string
	target  string
}

func (r *rewrite) copy(in *dockerfile.Instruction, node *parser.Node) (_ string, err error) {
	words := wordsOf(node)
	if len(words) < 2 {
		return "", lineError(in, "%s needs a source and a destination", in.Keyword)
	}
	c := copying{keyword: in.Keyword, sources: words[:len(words)-1], target: words[len(words)-1]}
	checksum, parents := "", false
	for _, flag := range node.Flags {
		switch name, value, _ := strings.Cut(flag, "="); {
		case name == "--link": // it only changes what a cache can keep
		case name == "--from" && len(in.Sources) > 0:
			c.flags = append(c.flags, "--from="+r.source(in, in.Sources[0]))
		case name == "--checksum":
			checksum = value
		case name == "--parents" && len(in.Sources) == 0:
			parents = value != "false"
		default:
			c.flags = append(c.flags, flag)
		}
	}
	switch {
	case checksum != "":
		err = r.checked(in, &c, checksum)
	case len(node.Heredocs) > 0:
		err = r.documents(in, &c, node.Heredocs)
	case parents:
		err = r.withParents(in, &c)
	}
	words = slices.Concat(c.sources, []string{c.target})
	if in.JSON {
		words = []string{asJSON(words...)}
	}
	return strings.Join(slices.Concat([]string{c.keyword}, c.flags, words), " "), err
}

// fromInline makes c a COPY of files that the host provides.
func (c *copying) fromInline(sources ...string) {
	c.keyword, c.flags, c.sources = "COPY", append(c.flags, "--from="+inlineContext), sources
}

func inlineName(in *dockerfile.Instruction, name string) string {
	return path.Join(fmt.Sprint("line", in.Line), path.Join("/", name))
}

var sha256Digest = text.Pattern(`^sha256:[0-9a-f]{64}$`)

// checked leaves to buildah what the host cannot check, such as a git commit.
func (r *rewrite) checked(in *dockerfile.Instruction, c *copying, written string) error {
	checksum, err := r.expand(in, written, false)
	if err != nil {
		return err
	}
	address, err := r.expand(in, c.sources[0], false)
	if err != nil {
		return err
	}
	u, err := url.Parse(address)
	if err != nil || len(c.sources) > 1 || !strings.HasPrefix(u.Scheme, "http") || !sha256Digest().MatchString(checksum) {
		c.flags = append(c.flags, "--checksum="+checksum)
		return nil //nolint:nilerr // buildah reports it
	}
	d := download{in, address, checksum, inlineName(in, path.Base(path.Join("/download", u.Path)))}
	r.downloads = append(r.downloads, d)
	if _, isSet := in.Flag("chmod"); !isSet {
		c.flags = append(c.flags, "--chmod=600")
	}
	c.fromInline(path.Dir(d.file) + "/*") // its name may hold a space
	return nil
}

func (r *rewrite) documents(in *dockerfile.Instruction, c *copying, documents []parser.Heredoc) (err error) {
	if len(documents) != len(c.sources) {
		return lineError(in, "buildah cannot copy heredocs and files at once; use an instruction for each")
	}
	for i, document := range documents {
		content := in.Heredocs[i].Body.String()
		if document.Expand {
			if content, err = r.expand(in, content, true); err != nil {
				return err
			}
		}
		r.inline[inlineName(in, document.Name)] = tree.NewFile(tree.Regular, []byte(content))
	}
	c.fromInline(inlineName(in, "*"))
	return nil
}

// withParents picks the files of COPY --parents from the context.
func (r *rewrite) withParents(in *dockerfile.Instruction, c *copying) error {
	before := len(r.inline)
	for _, source := range c.sources {
		pattern, err := r.expand(in, source, false)
		if err != nil {
			return err
		}
		matcher, err := patternmatcher.New([]string{strings.TrimPrefix(path.Join("/", pattern), "/")})
		if err != nil {
			return lineError(in, "%v", err)
		}
		dropped := "" // a "/./" says where the kept directories begin
		if outer, _, found := strings.Cut(pattern, "/./"); found {
			dropped = strings.TrimPrefix(path.Join("/", outer), "/") + "/"
		}
		for name, file := range r.context {
			if matches, _ := matcher.MatchesOrParentMatches(name); matches || path.Join("/", pattern) == "/" {
				r.inline[inlineName(in, strings.TrimPrefix(name, dropped))] = file
			}
		}
	}
	if len(r.inline) == before {
		return lineError(in, "its sources match no file of the context")
	}
	c.fromInline(inlineName(in, "") + "/")
	return nil
}
