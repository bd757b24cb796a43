package gomod

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

const (
	maxDockerfileArguments = 256
	maxArgumentBytes       = 4096
)

// IsDockerfile reports whether a file of this name is a Dockerfile.
func IsDockerfile(base string) bool {
	base = strings.ToLower(base)
	if slices.Contains([]string{".dockerignore", ".go", ".md", ".txt", ".tmpl", ".tpl", ".template", ".j2", ".in", ".orig", ".bak"}, path.Ext(base)) {
		return false
	}
	return slices.ContainsFunc([]string{"dockerfile", "containerfile"}, func(word string) bool {
		return base == word || strings.HasPrefix(base, word+".") || strings.HasPrefix(base, word+"-") || strings.HasSuffix(base, "."+word)
	})
}

// dockerfilePins returns the golang images that a Dockerfile's stages start
// from. A release that comes from an ARG is pinned at that ARG's default.
func dockerfilePins(data []byte) ([]Pin, error) {
	if !bytes.Contains(bytes.ToLower(data), []byte("golang")) {
		return nil, nil
	}
	images, nodes, err := stageImages(data)
	if err != nil {
		return nil, err
	}
	var pins []Pin
	for stage, image := range images {
		release, isGo := releaseOfImage(image)
		if !isGo {
			continue
		}
		pin := Pin{Line: nodes[stage].StartLine, Release: release}
		if release != Latest {
			if offset, found := findSpelling(data, stage, release, nodes[stage].EndLine); found {
				pin = pinAt(data, offset, release)
			} else {
				pin.Frozen = "its Go version is put together from several arguments"
			}
		}
		if strings.Contains(image, "@") {
			pin.Frozen, pin.Hidden = "its image is pinned by digest", release.Floats()
		}
		pins = append(pins, pin)
	}
	return pins, nil
}

// stageImages returns each stage's image, with arguments expanded, or "" if
// it starts from an earlier stage.
func stageImages(data []byte) (images []string, nodes []*parser.Node, err error) {
	file, err := parser.Parse(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	lexer := shell.NewLex(file.EscapeToken)
	var arguments, stages []string
	expand := func(word string) string {
		value, _, _ := lexer.ProcessWord(word, shell.EnvsFromSlice(arguments))
		return value[:min(len(value), maxArgumentBytes)] // arguments can double each other
	}
	for _, node := range file.AST.Children {
		switch instruction := strings.ToLower(node.Value); {
		case isGarbledFrom(node.Original):
			return nil, nil, fmt.Errorf("line %d holds an invisible character, such as a no-break space", node.StartLine)
		case instruction == "arg" && len(images) == 0:
			for word := node.Next; word != nil && len(arguments) < maxDockerfileArguments; word = word.Next {
				if name, value, hasDefault := strings.Cut(word.Value, "="); hasDefault {
					arguments = append(arguments, name+"="+expand(value))
				}
			}
		case instruction == "from" && node.Next != nil && len(images) < maxDockerfileArguments:
			image := expand(node.Next.Value)
			if slices.Contains(stages, strings.ToLower(image)) {
				image = ""
			}
			if as := node.Next.Next; as != nil && as.Next != nil {
				stages = append(stages, strings.ToLower(as.Next.Value))
			}
			images, nodes = append(images, image), append(nodes, node)
		}
	}
	return images, nodes, nil
}

// isGarbledFrom spots a FROM line that was pasted from a page or a terminal.
func isGarbledFrom(line string) bool {
	first, _, _ := strings.Cut(strings.ToLower(line), " ")
	return strings.Contains(first, "from") && strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) })
}

func releaseOfImage(image string) (Release, bool) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ := strings.Cut(path.Base(image), ":")
	if name != "golang" {
		return "", false
	}
	if release := releasePattern().FindString(tag); release != "" {
		return Release(release), true
	}
	// An empty tag is an argument without a default.
	return Latest, !strings.HasSuffix(image, ":") && !strings.HasPrefix(tag, "-")
}

// findSpelling finds the occurrence of release that decides a stage's image,
// by trying another release in each place.
func findSpelling(data []byte, stage int, release Release, lastLine int) (int, bool) {
	const probe, mostTries = "1.9998", 64
	offset, line, tries := 0, 0, 0
	for text := range bytes.Lines(data) {
		if line++; line > lastLine {
			break
		}
		for start := 0; tries < mostTries && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("#")); tries++ {
			i := bytes.Index(text[start:], []byte(release))
			if i < 0 {
				break
			}
			at := offset + start + i
			images, _, _ := stageImages(slices.Concat(data[:at], []byte(probe), data[at+len(release):]))
			if stage < len(images) {
				if changed, _ := releaseOfImage(images[stage]); changed == probe {
					return at, true
				}
			}
			start += i + 1
		}
		offset += len(text)
	}
	return 0, false
}
