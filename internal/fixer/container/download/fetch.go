package download

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
)

// fetch is one URL that a build reads, or one program that it installs with go.
type fetch struct {
	in *dockerfile.Instruction
	// command is nil for an ADD.
	command *dockerfile.Command
	// word is the URL, or PACKAGE@VERSION.
	word dockerfile.Value
	// address is the URL, with the processor's name for whatever only a build knows. It is empty for a go install.
	address string
	// output is where the file goes. It is empty for a pipe.
	output string
}

const (
	curlValued = "-o -A -b -c -C -d -D -e -E -F -H -K -m -r -T -u -w -x -X -y -Y -z --output --output-dir --url --header --user --proxy --referer --retry " +
		"--retry-delay --retry-max-time --connect-timeout --max-time --proto --proto-redir --cacert --user-agent --request --data --write-out"
	wgetValued = "-O -P -o -a -e -t -T -w -U --output-document --directory-prefix --header --tries --timeout --user-agent --progress --referer"
)

func fetchesOf(in *dockerfile.Instruction, commands []*dockerfile.Command, processor string) []*fetch {
	var fetches []*fetch
	add := func(c *dockerfile.Command, word dockerfile.Value, output func(name string) string) {
		address := strings.ReplaceAll(word.String(), dockerfile.Unknown, processor)
		if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" {
			fetches = append(fetches, &fetch{in, c, word, address, output(path.Base(u.Path))})
		}
	}
	if in.Keyword == "ADD" && len(in.Args) > 1 {
		destination := in.Args[len(in.Args)-1].String()
		for _, source := range in.Args[:len(in.Args)-1] {
			add(nil, source, func(name string) string {
				if !strings.HasSuffix(destination, "/") && destination != "." {
					name = ""
				}
				return path.Join(dockerfile.Within(in.Dir, destination), name)
			})
		}
	}
	for _, c := range commands {
		switch c.Name() {
		case "curl", "wget":
			words, output := transfersOf(c)
			for i, word := range words {
				add(c, word, func(name string) string { return output(i, name) })
			}
		case "go", "xx-go":
			for _, word := range c.Args[1:] {
				if verb := c.Words()[0]; (verb == "install" || verb == "get") && strings.Index(word.String(), "@") > 0 && !strings.ContainsAny(word.String(), " =") {
					fetches = append(fetches, &fetch{in: in, command: c, word: word})
				}
			}
		}
	}
	return fetches
}

// transfersOf returns the URLs of a curl or wget, and where each goes, given the name that it has on the server.
func transfersOf(c *dockerfile.Command) (words []dockerfile.Value, output func(i int, name string) string) {
	valued, outputs := wgetValued, []string{"-O", "--output-document"}
	if c.Name() == "curl" {
		valued, outputs = curlValued, []string{"-o", "--output"}
	}
	options, operands := c.Options(valued)
	for _, i := range operands {
		if strings.Contains(c.Args[i].String(), "://") {
			words = append(words, c.Args[i])
		}
	}
	var named []string
	for _, option := range options {
		if option.Name == "--url" {
			words = append(words, option.Value)
		} else if slices.Contains(outputs, option.Name) {
			named = append(named, option.Value.String())
		}
	}
	dir, _ := dockerfile.Find(options, "-P", "--directory-prefix", "--output-dir")
	_, keepsName := dockerfile.Find(options, "-O", "--remote-name", "--remote-name-all")
	return words, func(i int, name string) string {
		if i < len(named) {
			name = named[i]
		} else if c.Name() == "curl" && !keepsName {
			name = "-"
		}
		if name == "-" {
			return c.Output
		}
		return dockerfile.Within(dockerfile.Within(c.Dir, dir.String()), name)
	}
}

func (f *fetch) isInstall() bool { return f.address == "" }

// file returns the name that the file has on the server.
func (f *fetch) file() string {
	address, _, _ := strings.Cut(f.address, "?")
	return path.Base(address)
}

// shown returns an address without the parts that may hold a credential.
func shown(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "a malformed URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

func isArchive(name string) bool {
	return slices.Contains([]string{".gz", ".tgz", ".xz", ".txz", ".bz2", ".tbz", ".zst", ".tar", ".zip"}, path.Ext(name))
}

// isCompanion reports whether a file is one that only vouches for another.
func isCompanion(name string) bool {
	name = strings.ToLower(name)
	return isChecksumFile(name) || slices.Contains([]string{".asc", ".sig", ".pem", ".gpg", ".key", ".pub", ".bundle"}, path.Ext(name))
}

func isChecksumFile(name string) bool {
	name = strings.ToLower(name)
	return !slices.Contains([]string{".asc", ".sig", ".pem", ".gpg", ".bundle", ".json", ".go", ".sh"}, path.Ext(name)) &&
		containsAny(name, "checksum", "sha256", "sha512", "sha1", "md5", "shasum", "sums", "digests", "hashes")
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
